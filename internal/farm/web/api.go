package web

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	// staleHeader is on every answer from a farm that is not ready.
	staleHeader = "Dsfarm-Stale"
)

// list is one page of a collection. Its JSON is a promise.
type list[T any] struct {
	Items []T `json:"items"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor"`
	Stale      bool   `json:"stale"`
	// AsOf is when a list of reasons was worked out.
	AsOf time.Time `json:"as_of,omitzero"`
}

// refusal is an answer other than 200.
type refusal struct {
	code    int
	Message string `json:"error"`
}

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// call is an API request whose query has been checked.
type call struct {
	*http.Request
	stale    bool
	after    string
	limit    int
	selector labels.Selector
}

func (s *source) routeAPI(mux *http.ServeMux) {
	paged := []string{"limit", "cursor"}
	for _, kind := range []types.Kind{types.DaemonSet, types.ReplicationController} {
		path := "GET /api/v1/" + string(kind)
		ref := func(c call) types.SetRef { return types.SetRef{Kind: kind, ID: types.SetID(c.PathValue("id"))} }
		mux.Handle(path, endpoint(s, paged, func(c call) (list[api.Set], *refusal) {
			sets := slices.DeleteFunc(slices.Clone(s.sets()), func(set api.Set) bool { return set.Kind != kind })
			return cut(c, sets, func(set api.Set) string { return string(set.ID) }, nil), nil
		}))
		mux.Handle(path+"/{id}", endpoint(s, nil, func(c call) (api.Set, *refusal) { return s.findSet(ref(c)) }))
		mux.Handle(path+"/{id}/nodes", endpoint(s, paged, func(c call) (list[plan.Verdict], *refusal) { return s.listVerdicts(c, ref(c)) }))
	}
	mux.Handle("GET /api/v1/nodes", endpoint(s, []string{"limit", "cursor", "selector"}, s.listNodes))
	mux.Handle("GET /api/v1/nodes/{name}", endpoint(s, nil, func(c call) (api.Node, *refusal) {
		h, no := s.findHost(c.PathValue("name"))
		return h.Node, no
	}))
	mux.Handle("GET /api/v1/nodes/{name}/pods", endpoint(s, paged, func(c call) (list[api.Pod], *refusal) {
		h, no := s.findHost(c.PathValue("name"))
		return cut(c, h.Pods, func(pod api.Pod) string { return string(pod.ID) }, nil), no
	}))
	mux.Handle("GET /api/v1/alerts", endpoint(s, paged, func(c call) (list[api.Alert], *refusal) {
		records := s.alerts()
		slices.SortFunc(records, func(a, b api.Alert) int { return cmp.Compare(a.Key, b.Key) })
		return cut(c, records, func(r api.Alert) string { return r.Key }, nil), nil
	}))
	mux.Handle("GET /api/v1/alerts/{key...}", endpoint(s, nil, s.findAlert))
	mux.HandleFunc("GET /api/", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusNotFound, refuse(http.StatusNotFound,
			"there is no such route; the collections under /api/v1/ are daemon_sets, replication_controllers, nodes and alerts"))
	})
}

// endpoint serves answer as JSON. params are the query parameters that it takes.
func endpoint[T any](s *source, params []string, answer func(call) (T, *refusal)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fresh := s.freshness()
		c, no := readCall(r, params)
		c.stale = fresh.Stale != ""
		if c.stale {
			w.Header().Set(staleHeader, "true")
		}
		if no == nil && !fresh.Loaded {
			no = refuse(http.StatusServiceUnavailable, "the farm has not read Consul yet: %s", fresh.Stale)
		}
		var value T
		if no == nil {
			value, no = answer(c)
		}
		if no != nil {
			writeJSON(w, no.code, no)
			return
		}
		writeJSON(w, http.StatusOK, value)
	})
}

func writeJSON[T any](w http.ResponseWriter, code int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// readCall refuses what it does not know: a misspelt selector would otherwise
// list every node.
func readCall(r *http.Request, params []string) (call, *refusal) {
	c := call{Request: r, limit: defaultLimit}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return c, refuse(http.StatusBadRequest, "the query cannot be read: %v; percent-encode its values", err)
	}
	for name, values := range query {
		if !slices.Contains(params, name) {
			return c, refuse(http.StatusBadRequest, "there is no parameter %.64q; this route takes %v", name, params)
		}
		if len(values) > 1 {
			return c, refuse(http.StatusBadRequest, "%s is repeated; give it once", name)
		}
	}
	if query.Has("limit") {
		c.limit, err = strconv.Atoi(query.Get("limit"))
		if err != nil || c.limit < 1 || c.limit > maxLimit {
			return c, refuse(http.StatusBadRequest, "limit must be a number from 1 to %d", maxLimit)
		}
	}
	var ok bool
	c.after, ok = readCursor(query.Get("cursor"))
	if !ok {
		return c, refuse(http.StatusBadRequest, "the cursor is damaged; pass the next_cursor of the page before, or none for the first")
	}
	c.selector, err = labels.ParseSelector(query.Get("selector"))
	if err != nil {
		return c, refuse(http.StatusBadRequest, "selector: %v", err)
	}
	return c, nil
}

// A cursor is the last name of a page, so it holds across changes, restarts and
// farms. The mark tells it from a bare name that happens to be valid base64.
const cursorMark = "1:"

func cursorAfter(name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(cursorMark + name))
}

func readCursor(cursor string) (after string, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(text) < len(cursorMark) {
		return "", cursor == ""
	}
	return string(text[len(cursorMark):]), string(text[:len(cursorMark)]) == cursorMark
}

// cut returns the page that a call asks for. all is in order of name; keep may be nil.
func cut[T any](c call, all []T, name func(T) string, keep func(T) bool) list[T] {
	page := list[T]{Items: []T{}, Stale: c.stale}
	for _, item := range all[sort.Search(len(all), func(i int) bool { return name(all[i]) > c.after }):] {
		if keep != nil && !keep(item) {
			continue
		}
		if len(page.Items) == c.limit {
			page.NextCursor = cursorAfter(name(page.Items[c.limit-1]))
			break
		}
		page.Items = append(page.Items, item)
	}
	return page
}

func (s *source) listNodes(c call) (list[api.Node], *refusal) {
	matches := matcher(c.selector)
	page := cut(c, s.roster(), func(m member) string { return string(m.name) }, matches)
	return list[api.Node]{Items: s.nodes(page.Items, c.selector), NextCursor: page.NextCursor, Stale: c.stale}, nil
}

func (s *source) listVerdicts(c call, ref types.SetRef) (page list[plan.Verdict], no *refusal) {
	set, no := s.findSet(ref)
	if no != nil {
		return page, no
	}
	f := s.findings(c.Context(), set)[ref]
	if f == nil {
		return page, refuse(http.StatusServiceUnavailable, "the reasons of %s have not been worked out yet; try again", ref)
	}
	names := cut(c, f.nodes, func(name types.NodeName) string { return string(name) }, nil)
	page = list[plan.Verdict]{Items: make([]plan.Verdict, len(names.Items)), NextCursor: names.NextCursor, Stale: c.stale, AsOf: f.at.UTC()}
	for i, name := range names.Items {
		page.Items[i], _ = f.of(name)
	}
	return page, nil
}

func (s *source) findSet(ref types.SetRef) (api.Set, *refusal) {
	set, ok := s.set(ref)
	if !ok {
		return set, refuse(http.StatusNotFound, "there is no %.300s; it may have been deleted", ref)
	}
	return set, nil
}

func (s *source) findHost(name string) (host, *refusal) {
	h, ok := s.host(types.NodeName(name))
	if !ok {
		return h, refuse(http.StatusNotFound, "there is no node %.300s; it may have been deleted", name)
	}
	return h, nil
}

func (s *source) findAlert(c call) (api.Alert, *refusal) {
	for _, record := range s.alerts() {
		if record.Key == c.PathValue("key") {
			return record, nil
		}
	}
	return api.Alert{}, refuse(http.StatusNotFound, "no alert has that key; it may have been resolved")
}
