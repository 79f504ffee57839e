package metrics

import (
	"fmt"
	"net/http"
)

// Route adds /metrics, /healthz and /readyz. ready returns nil, or else why the process cannot do its job.
func (r *Registry) Route(mux *http.ServeMux, ready func() error) {
	mux.Handle("GET /metrics", r.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
