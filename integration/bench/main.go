// Command bench measures a real farm on a real Consul, beside the least that the
// same work could cost, and prints a Markdown table. It needs Linux's /proc.
// docs/performance.md describes each row.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

const (
	// scenarioTimeout bounds one scenario, and patience any one wait inside it.
	scenarioTimeout = 20 * time.Minute
	patience        = 3 * time.Minute
)

// A scenario answers to several names if its phases share one costly fleet.
type scenario struct {
	names []string
	run   func(*bench, context.Context) error
}

var scenarios = []scenario{
	{[]string{"place"}, (*bench).place},
	{[]string{"react"}, (*bench).react},
	{[]string{"scale"}, (*bench).scaleUp},
	{[]string{"start", "settled", "commands", "load"}, (*bench).bigFleet},
	{[]string{"sets"}, (*bench).manySets},
	{[]string{"restarts"}, (*bench).restarts},
	{[]string{"join"}, (*bench).census},
	{[]string{"labels"}, (*bench).manyLabels},
	{[]string{"million"}, (*bench).million},
	{[]string{"node"}, (*bench).oneNode},
	{[]string{"agents"}, (*bench).manyAgents},
}

// onRequest holds the scenarios that run only if -only names them.
var onRequest = []string{"million"}

type bench struct {
	dsfarm, consul  string
	dir, tools      string
	only, farmFlags []string
	scale           float64
	trials          int
	seed            uint64
	profileDir      string
	peers           bool
	kube            kubePrograms
	nomad           string

	began time.Time
	table table
}

func main() {
	b, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (*bench, error) {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.names...)
	}
	b := &bench{began: time.Now()}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	usual := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(onRequest, name) })
	only := flags.String("only", strings.Join(usual, ","), "the scenarios to run")
	flags.Float64Var(&b.scale, "scale", 1, "multiply every size by this, from 0.02 to 1, for a smoke run")
	flags.IntVar(&b.trials, "trials", 100, "trials for each reaction time")
	flags.Uint64Var(&b.seed, "seed", 1, "seed for names, labels and trials")
	farmFlags := flags.String("farm-flags", "", "more flags for dsfarm farm, split at spaces")
	flags.StringVar(&b.profileDir, "profile", "", "folder for the farm's CPU and heap profiles of each measured phase")
	flags.StringVar(&b.dsfarm, "dsfarm", "build/dsfarm", "the dsfarm program")
	flags.StringVar(&b.consul, "consul", "", "the consul program (default: the one on PATH, else one fetched into -tools)")
	flags.StringVar(&b.dir, "dir", "build/bench", "folder for the servers' data during the run; it should be on a disk")
	flags.StringVar(&b.tools, "tools", "build/tools", "folder that keeps fetched programs")
	flags.BoolVar(&b.peers, "peers", false, "measure Kubernetes and Nomad too")
	flags.StringVar(&b.kube.dir, "kube-dir", "", "folder with kube-apiserver and kube-controller-manager (default: fetched into -tools)")
	flags.StringVar(&b.kube.etcd, "etcd", "", "the etcd program (default: the one on PATH, else one fetched into -tools)")
	flags.StringVar(&b.nomad, "nomad", "", "the nomad program (default: one fetched into -tools)")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	b.only, b.farmFlags = strings.Split(*only, ","), strings.Fields(*farmFlags)
	for _, name := range b.only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("-only: there is no scenario %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; name scenarios with -only", flags.Arg(0))
	case math.IsNaN(b.scale) || b.scale < 0.02 || b.scale > 1:
		return nil, fmt.Errorf("-scale is %v; use 0.02 to 1", b.scale)
	case b.trials < 1 || b.trials > b.scaled(smallFleet)/2:
		return nil, fmt.Errorf("-trials is %d, and each trial uses up a node; at this -scale use 1 to %d", b.trials, b.scaled(smallFleet)/2)
	}
	return b, nil
}

// run prints what it could measure even if a scenario fails or is interrupted.
func (b *bench) run(ctx context.Context) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	setting, err := b.setting(ctx)
	if err != nil {
		return err
	}
	var failures []string
	for _, s := range scenarios {
		if ctx.Err() != nil || !slices.ContainsFunc(s.names, b.wants) {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, scenarioTimeout)
		if err := s.run(b, limited); err != nil && ctx.Err() == nil {
			b.say("failed: %v", err)
			failures = append(failures, strings.Join(s.names, "/"))
		}
		cancel()
	}
	fmt.Printf("%s\n%s- The run took %s\n", b.table.markdown(), setting, time.Since(b.began).Round(time.Second))
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if len(failures) > 0 {
		return fmt.Errorf("these failed, as told above: %s", strings.Join(failures, ", "))
	}
	return nil
}

func (b *bench) prepare(ctx context.Context) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so run it on Linux")
	}
	if b.consul == "" {
		b.consul, err = localconsul.Find(ctx, localconsul.FindOptions{Dir: b.tools, Progress: os.Stderr})
		if err != nil {
			return err
		}
	}
	if b.wantsKube() {
		if err := b.findKube(ctx); err != nil {
			return err
		}
	}
	if b.wantsNomad() {
		if err := b.findNomad(ctx); err != nil {
			return err
		}
	}
	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o755); err != nil {
			return err
		}
	}
	// A node's programs and tasks run in folders of their own.
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	return os.MkdirAll(b.dir, 0o755)
}

func (b *bench) wants(name string) bool { return slices.Contains(b.only, name) }

func (b *bench) wantsKube() bool { return b.peers && (b.wants("place") || b.wants("react")) }

func (b *bench) wantsNomad() bool { return b.peers && b.wants("node") }

func (b *bench) scaled(size int) int { return int(math.Round(float64(size) * b.scale)) }

func (b *bench) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}

// add puts a row in the table, and shows it at once.
func (b *bench) add(r row) {
	b.table = append(b.table, r)
	b.say("%s", r.markdown())
}
