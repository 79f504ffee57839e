package image

import (
	"context"
	"sync"
)

// holds has the paths of the layers and images that pulls are using.
type holds struct {
	mu     sync.Mutex
	byPath map[string]*hold
}

// hold keeps Prune from a path, and from its partial form.
type hold struct {
	users int
	// writer is full while a pull checks or makes the path.
	writer chan struct{}
}

func (h *holds) take(path string) (held *hold, release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byPath == nil {
		h.byPath = map[string]*hold{}
	}
	if h.byPath[path] == nil {
		h.byPath[path] = &hold{writer: make(chan struct{}, 1)}
	}
	held = h.byPath[path]
	held.users++
	return held, sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if held.users--; held.users == 0 {
			delete(h.byPath, path)
		}
	})
}

// frozen calls f while no hold can be taken or released.
func (h *holds) frozen(f func(held map[string]*hold) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return f(h.byPath)
}

// alone calls f once no other pull is writing the path.
func (h *hold) alone(ctx context.Context, f func() error) error {
	select {
	case h.writer <- struct{}{}:
		defer func() { <-h.writer }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
