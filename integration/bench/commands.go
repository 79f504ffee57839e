package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// commands times what a person asks of a big fleet, once each. One that fails
// does not stop the others.
func (r *rig) commands(ctx context.Context, name string, listed time.Duration) error {
	s := r.sets[0]
	node, id := string(r.nodes[len(r.nodes)/2].name), string(s.ref.ID)
	file := filepath.Join(r.stage.dir, id+".yaml")
	if err := os.WriteFile(file, s.nextVersion().spec, 0o600); err != nil {
		return err
	}
	general := strings.NewReplacer(file, "FILE", node, "NODE", id, "ID")
	var failures []error
	try := func(what string, do func() error) {
		work := fmt.Sprintf("%s: `%s`", name, general.Replace(what))
		began := time.Now()
		if err := do(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", what, err))
			r.add(row{work: work, verdict: failed})
			return
		}
		if took := time.Since(began); strings.HasPrefix(what, "dsfarm plan") {
			r.add(within(0.5, work, took, "a bare list of each tree", listed))
		} else {
			r.add(beside(work, took, "a bare list of each tree", listed))
		}
	}
	for _, args := range [][]string{
		{"get", "ds"},
		{"get", "nodes"},
		{"get", "pods", "node/" + node, "-o", "json"},
		{"explain", "ds/" + id, node},
		{"plan", "-f", file},
	} {
		try("dsfarm "+strings.Join(args, " "), func() error { return r.command(ctx, args) })
	}
	err := r.profiled(ctx, "dashboard", func() error {
		for _, path := range []string{"/", "/ds/" + id, "/api/v1/nodes"} {
			try("GET "+path, func() error {
				_, err := r.farm.fetch(ctx, path)
				return err
			})
		}
		return nil
	})
	return errors.Join(append(failures, err)...)
}

func (r *rig) command(ctx context.Context, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.farm != nil {
		r.farm.connections.paused.Lock()
		defer r.farm.connections.paused.Unlock()
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, r.dsfarm, slices.Concat(args, r.consulFlags())...)
	cmd.Env, cmd.Stdout, cmd.Stderr = localconsul.CleanEnv(), io.Discard, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %.300q", err, complaint.String())
	}
	return nil
}
