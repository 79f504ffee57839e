package web

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"html/template"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed templates
	templateFiles embed.FS
)

// templates are parsed at first use, since agents and commands are the same program.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"number": words.Grouped, "count": words.GroupedCount, "capacity": capacity, "percent": percent, "availableOf": availableOf, "updatedOf": updatedOf,
		"setLink": setLink, "nodeLink": nodeLink, "join": strings.Join, "prose": proseOf, "remedies": remedies,
		"nodeLook": nodeLooks.of, "healthLook": healthLooks.of, "reasonLook": reasonLooks.of,
		"ago": func(t time.Time) string { return words.Ago(time.Since(t)) },
		"utc": func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	}).ParseFS(templateFiles, "templates/*.html"))
})

// site is the dashboard.
type site struct {
	*source
	shell         shell
	name, release string
	log           logrus.FieldLogger
	pages         memo[rendered]
}

// frame is what surrounds every page.
type frame struct {
	freshness
	// Base leads from the page to the dashboard's root.
	Base          string
	Title         string
	Farm, Version string
	Firing        int
}

// page is a template's name and data.
type page[T any] struct {
	frame
	Body T
}

// rendered is a finished page, plain and compressed.
type rendered struct {
	code        int
	html, small []byte
}

func (s *site) route(mux *http.ServeMux) {
	mux.Handle("GET /{$}", serve(s, "overview", s.overview))
	mux.Handle("GET /ds/{id}", serve(s, "set", s.setPage(types.DaemonSet)))
	mux.Handle("GET /rc/{id}", serve(s, "set", s.setPage(types.ReplicationController)))
	mux.Handle("GET /nodes", serve(s, "nodes", s.nodeList))
	mux.Handle("GET /node/{name}", serve(s, "node", s.nodePage))
	mux.Handle("GET /", serve(s, "refusal", func(*http.Request) (string, struct{}, *refusal) {
		return "", struct{}{}, refuse(http.StatusNotFound, "there is no such page")
	}))
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("file"))
	})
}

// serve renders a page once for all who ask for it at about the same time.
func serve[T any](s *site, name string, build func(*http.Request) (title string, body T, no *refusal)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := s.pages.get(r.URL.RequestURI(), func() rendered {
			f := s.frame(r)
			if !f.Loaded {
				f.Title = "Not ready"
				return render(s, http.StatusServiceUnavailable, "loading", page[struct{}]{frame: f})
			}
			// Others wait on this result, so it must outlast the request that began it.
			title, body, no := build(r.WithContext(context.WithoutCancel(r.Context())))
			f.Title = title
			if no != nil {
				f.Title = http.StatusText(no.code)
				return render(s, no.code, "refusal", page[*refusal]{f, no})
			}
			return render(s, http.StatusOK, name, page[T]{f, body})
		})
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Vary", "Accept-Encoding")
		body := out.html
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			body = out.small
		}
		w.WriteHeader(out.code)
		_, _ = w.Write(body) // it fails only if the client has gone
	})
}

func (s *site) frame(r *http.Request) frame {
	f := frame{freshness: s.freshness(), Farm: s.name, Version: s.release}
	f.Base = "./" + strings.Repeat("../", max(0, strings.Count(r.URL.EscapedPath(), "/")-1))
	for _, record := range s.alerts() {
		if !record.Resolved {
			f.Firing++
		}
	}
	return f
}

func render[T any](s *site, code int, name string, p page[T]) rendered {
	var html, small bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name, p); err != nil {
		s.log.WithError(err).Error("cannot render a page")
		html.Reset()
		html.WriteString("The page cannot be rendered. The farm's log says why.\n")
		code = http.StatusInternalServerError
	}
	// Writes to a buffer do not fail, and the level is valid.
	zip, _ := gzip.NewWriterLevel(&small, gzip.BestSpeed)
	_, _ = io.Copy(zip, bytes.NewReader(html.Bytes()))
	_ = zip.Close()
	return rendered{code, html.Bytes(), small.Bytes()}
}
