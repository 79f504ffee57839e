package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
)

// meter is a proxy that counts what one agent asks of Consul.
type meter struct {
	address string

	mu                   sync.Mutex
	open, peak, requests int
}

func (s *stage) startMeter(consul string) (*meter, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &meter{address: listener.Addr().String()}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul})
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 10}, log.New(io.Discard, "", 0)
	server := &http.Server{Handler: proxy, ConnState: m.note, ReadHeaderTimeout: patience}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	s.cleanups = append(s.cleanups, func() { _ = server.Close() })
	return m, nil
}

func (m *meter) note(_ net.Conn, state http.ConnState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch state {
	case http.StateNew:
		m.open++
		m.peak = max(m.peak, m.open)
	case http.StateActive:
		m.requests++
	case http.StateClosed, http.StateHijacked:
		m.open--
	case http.StateIdle:
	}
}

// take returns the most connections and the number of requests since the last call.
func (m *meter) take() (peak, requests int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	peak, requests = m.peak, m.requests
	m.peak, m.requests = m.open, 0
	return peak, requests
}
