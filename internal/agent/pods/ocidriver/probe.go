package ocidriver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/container"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	probeTimeout = 30 * time.Second
	// reprobeAfter is how long a failure is believed. A success lasts.
	reprobeAfter = time.Minute
	// probeName is no pod's id.
	probeName = "+probe"
)

type probeResult struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

// Features names both types, once the runtime has made a container here.
func (d *Driver) Features() ([]types.Feature, error) {
	if d.Runtime == "" {
		return nil, nil
	}
	last := &d.probed
	last.mu.Lock()
	defer last.mu.Unlock()
	if last.at.IsZero() || last.err != nil && time.Since(last.at) > reprobeAfter {
		last.err = d.probe()
		last.at = time.Now()
	}
	if last.err != nil {
		return nil, fmt.Errorf("containers cannot run: %w", last.err)
	}
	return []types.Feature{nodeinfo.FeatureDocker, nodeinfo.FeatureOCI}, nil
}

// probe has the runtime set up a container in full, and never admits its program.
func (d *Driver) probe() error {
	runtime, err := d.runtimePath()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	dir := d.podDir(probeName)
	bundle, root := dir.bundle(""), dir.path("", "image")
	remove := func() error {
		return errors.Join(bundle.Remove(context.WithoutCancel(ctx)), folder.Remove(string(dir)))
	}
	config, err := plan{Args: []string{"/program"}, Dir: "/", Host: thisHost()}.config()
	if err := errors.Join(err, remove()); err != nil {
		return err
	}
	defer func() { _ = remove() }() // The next probe reports what stays.
	if err := errors.Join(os.MkdirAll(root, 0o700), os.WriteFile(filepath.Join(root, "program"), nil, 0o755), bundle.Write(runtime, root, config)); err != nil {
		return err
	}
	made := errors.New("the container was made")
	var output strings.Builder
	_, err = proc.Run(ctx, &output, func(pipe *os.File) (proc.ID, error) {
		return bundle.Start(ctx, container.Launch{
			Output: pipe, Mark: proc.NewMark(string(dir), ""),
			PlaceKeeper: func(proc.ID) error { return nil }, Admit: func(proc.ID) error { return made },
		})
	})
	if errors.Is(err, made) {
		return nil
	}
	return fmt.Errorf("%w: %.300s", err, withoutTime(output.String()))
}

// withoutTime keeps the last message of a runtime's log, so that one cause has one text.
func withoutTime(output string) string {
	output = strings.TrimSpace(output)
	last := output[strings.LastIndexByte(output, '\n')+1:]
	if _, message, found := strings.Cut(last, " msg="); found {
		return message
	}
	return last
}
