package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	farmName = "bench"
	// profileSeconds is the length of one CPU profile. It must be named in
	// advance, so a phase gets as many as it needs.
	profileSeconds = 5
)

// farm is a running dsfarm farm.
type farm struct {
	pid
	address     string
	client      *http.Client
	connections gauge
}

// consulFlags points a dsfarm command at the rig, whatever the environment says.
func (r *rig) consulFlags() []string { return []string{"--http-addr", r.server.Addr(), "--prefix="} }

func (r *rig) startFarm(ctx context.Context) error {
	addresses, err := freeAddresses(1)
	if err != nil {
		return err
	}
	f := &farm{address: addresses[0].String(), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}}
	args := append([]string{"farm", "--name", farmName, "--listen", f.address}, r.consulFlags()...)
	if r.profileDir != "" {
		args = append(args, "--pprof")
	}
	f.pid, err = r.stage.start(r.dsfarm, append(args, r.farmFlags...)...)
	if err != nil {
		return err
	}
	r.farm = f
	go f.connections.run(ctx, r.consulPid(), netip.MustParseAddrPort(r.server.Addr()).Port())
	return nil
}

func (f *farm) fetch(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+f.address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}
	return io.ReadAll(response.Body)
}

// metric sums a metric over its labels. One that has never been set is zero.
func (f *farm) metric(ctx context.Context, name string) (sum float64, err error) {
	page, err := f.fetch(ctx, "/metrics")
	for line := range bytes.Lines(page) {
		if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, name+" ") || strings.HasPrefix(text, name+"{") {
			value, parseErr := strconv.ParseFloat(text[strings.LastIndexByte(text, ' ')+1:], 64)
			sum, err = sum+value, errors.Join(err, parseErr)
		}
	}
	return sum, err
}

// profiled runs a measured phase. With -profile it saves PHASE.cpu.NN.pprof
// throughout, and PHASE.heap.pprof at the end.
func (r *rig) profiled(ctx context.Context, phase string, work func() error) error {
	if r.profileDir == "" {
		return work()
	}
	save := func(path, file string) error {
		data, err := r.farm.fetch(ctx, "/debug/pprof/"+path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(r.profileDir, phase+"."+file+".pprof"), data, 0o644)
	}
	// A longer run's last profiles would be merged with this one's.
	old, _ := filepath.Glob(filepath.Join(r.profileDir, phase+".cpu.*.pprof"))
	for _, path := range old {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	var over atomic.Bool
	saved := make(chan error)
	go func() {
		var err error
		for n := 0; err == nil && !over.Load(); {
			err = save(fmt.Sprintf("profile?seconds=%d", profileSeconds), fmt.Sprintf("cpu.%02d", n))
			if errors.Is(err, syscall.ECONNREFUSED) { // the farm is still starting
				err = pace.Sleep(ctx, 5*time.Millisecond)
			} else {
				n++
			}
		}
		saved <- err
	}()
	err := work()
	over.Store(true)
	return errors.Join(err, save("heap", "heap"), <-saved)
}
