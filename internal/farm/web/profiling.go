package web

import (
	"net/http"
	"net/http/pprof"
)

// routeProfiles serves Go's profiles. It leaves out the command line, which may
// hold a token.
func routeProfiles(mux *http.ServeMux) {
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
}
