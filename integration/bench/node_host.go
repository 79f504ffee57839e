package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// taskScript says that it runs, and then does nothing for longer than a scenario.
const taskScript = `echo "$2 $$" > "$1"
exec sleep 1200
`

// submitter prepares a request to run a command on the node, and returns what sends it.
type submitter func(name string, command []string) func(context.Context) error

// nodeHost is a program that runs tasks on this machine: dsfarm's agent, or Nomad.
type nodeHost struct {
	pid
	submit submitter
	// command lacks a task's name. Tasks write to pipe, which lines reads.
	command []string
	pipe    *os.File
	lines   *bufio.Reader
	tasks   map[string]pid

	submits, restarts samples
}

// newHost makes the files through which the tasks of one host are heard.
func (s *stage) newHost(name string, head pid, submit submitter) (*nodeHost, error) {
	script, fifo := filepath.Join(s.dir, name+".sh"), filepath.Join(s.dir, name+".fifo")
	err := errors.Join(os.WriteFile(script, []byte(taskScript), 0o644), os.Chmod(script, 0o644), syscall.Mkfifo(fifo, 0o600), os.Chmod(fifo, 0o622))
	if err != nil {
		return nil, err
	}
	pipe, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, func() { _ = pipe.Close() })
	return &nodeHost{pid: head, submit: submit, command: []string{"/bin/sh", script, fifo}, pipe: pipe, lines: bufio.NewReader(pipe), tasks: map[string]pid{}}, nil
}

// time measures from just before cause until the task says that it runs.
func (h *nodeHost) time(ctx context.Context, task string, cause func(context.Context) error) (time.Duration, error) {
	if err := h.pipe.SetReadDeadline(time.Now().Add(trialTimeout)); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = h.pipe.SetReadDeadline(time.Now()) })()
	began := time.Now()
	if err := cause(ctx); err != nil {
		return 0, err
	}
	var (
		name    string
		started pid
	)
	if _, err := fmt.Fscanln(h.lines, &name, &started); err != nil {
		return 0, fmt.Errorf("wait for %s to run: %w", task, err)
	}
	took := time.Since(began)
	if name != task {
		return 0, fmt.Errorf("%s started during the trial of %s", name, task)
	}
	h.tasks[task] = started
	return took, nil
}

func (h *nodeHost) run(ctx context.Context, task string) error {
	took, err := h.time(ctx, task, h.submit(task, append(slices.Clone(h.command), task)))
	h.submits = append(h.submits, took)
	return err
}

func (h *nodeHost) killAndWait(ctx context.Context, task string) (time.Duration, error) {
	return h.time(ctx, task, func(context.Context) error { return h.tasks[task].kill() })
}

func (h *nodeHost) restart(ctx context.Context, task string) error {
	took, err := h.killAndWait(ctx, task)
	h.restarts = append(h.restarts, took)
	return err
}

// overhead returns the host's processes other than its tasks.
func (h *nodeHost) overhead() ([]pid, error) {
	family, err := h.family()
	tasks := slices.Collect(maps.Values(h.tasks))
	others := slices.DeleteFunc(slices.Clone(family), func(p pid) bool { return slices.Contains(tasks, p) })
	if found := len(family) - len(others); found != len(tasks) {
		return nil, errors.Join(err, fmt.Errorf("only %d of %d tasks run under process %d", found, len(tasks), h.pid))
	}
	return others, err
}

// inTurns tries each task on each host, so that all meet the same machine.
func inTurns(ctx context.Context, hosts []*nodeHost, tasks []string, try func(*nodeHost, context.Context, string) error) error {
	for _, task := range tasks {
		for _, h := range hosts {
			if err := pace.Sleep(ctx, nodePause); err != nil {
				return err
			}
			if err := try(h, ctx, task); err != nil {
				return err
			}
		}
	}
	return nil
}
