package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	kubeWriters = 8
	kubePods    = "/api/v1/namespaces/default/pods"

	kubeNodeFormat = `{"apiVersion":"v1","kind":"Node","metadata":{"name":%q,"labels":%s},"status":{"conditions":[{"type":"Ready","status":"True"}]}}`
	kubeDaemonSet  = `{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"logship"},"spec":{
		"selector":{"matchLabels":{"app":"logship"}},
		"template":{"metadata":{"labels":{"app":"logship"}},"spec":{
			"nodeSelector":{"env":"prod"},
			"containers":[{"name":"main","image":"logship:1.0.0"}]}}}}`
)

// podWatch follows the pods as they are added.
type podWatch struct {
	*kube
	added chan addedPod
	// names holds the pods that were taken from added, in order.
	names []string
}

type addedPod struct {
	name string
	at   time.Time
}

// withKube gives a fresh Kubernetes the world's nodes, and times the placing of
// one DaemonSet on those from which nothing is withheld.
func (b *bench) withKube(ctx context.Context, w *world, then func(context.Context, *podWatch, time.Duration) error) error {
	return b.onStage(ctx, func(ctx context.Context, s *stage) error {
		b.say("starting Kubernetes with %s nodes", commas(len(w.nodes)))
		k, err := startKube(ctx, s, b.kube)
		if err != nil {
			return err
		}
		defer k.client.CloseIdleConnections()
		selected, err := k.addNodes(ctx, w.nodes)
		if err != nil {
			return err
		}
		if err := k.startController(ctx); err != nil {
			return err
		}
		pods := &podWatch{kube: k, added: make(chan addedPod, len(w.nodes))}
		go func() { s.abort(fmt.Errorf("watch Kubernetes' pods: %w", pods.follow(ctx))) }()
		b.say("placing a DaemonSet")
		took, err := pods.time(ctx, selected, http.MethodPost, "/apis/apps/v1/namespaces/default/daemonsets", kubeDaemonSet)
		if err != nil {
			return err
		}
		return then(ctx, pods, took)
	})
}

func (k *kube) addNodes(ctx context.Context, nodes []*node) (selected int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(kubeWriters)
	for _, n := range nodes {
		labels := maps.Clone(n.labels)
		if n.without == "" {
			selected++
		} else {
			labels["env"] = "spare"
		}
		group.Go(func() error {
			return k.call(ctx, http.MethodPost, "/api/v1/nodes", fmt.Appendf(nil, kubeNodeFormat, n.name, compact(labels)))
		})
	}
	return selected, group.Wait()
}

// follow resumes its watch whenever the API server drops it, as it does in a burst.
func (p *podWatch) follow(ctx context.Context) error {
	for version := "0"; ; {
		stream, err := p.open(ctx, http.MethodGet, kubePods+"?watch=true&resourceVersion="+version, nil)
		if err != nil {
			return err
		}
		for decoder := json.NewDecoder(stream); err == nil; {
			var event struct {
				Type   string
				Object struct {
					Metadata struct{ Name, ResourceVersion string }
					Message  string
				}
			}
			if decoder.Decode(&event) != nil {
				break
			}
			version = event.Object.Metadata.ResourceVersion
			switch event.Type {
			case "ERROR":
				err = fmt.Errorf("the API server says %q", event.Object.Message)
			case "ADDED":
				select {
				case p.added <- addedPod{event.Object.Metadata.Name, time.Now()}:
				case <-ctx.Done():
				}
			}
		}
		_ = stream.Close()
		if err != nil {
			return err
		}
	}
}

// time measures from just before a request until count more pods have been added.
// It first lets the controller finish the syncs that follow any change.
func (p *podWatch) time(ctx context.Context, count int, method, path, body string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := p.controller.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	if extra := len(p.added); extra > 0 {
		return 0, fmt.Errorf("the controller made %d pods that no trial asked for", extra)
	}
	began := time.Now()
	if err := p.call(ctx, method, path, []byte(body)); err != nil {
		return 0, err
	}
	var last addedPod
	for i := range count {
		select {
		case last = <-p.added:
			p.names = append(p.names, last.name)
		case <-ctx.Done():
			return 0, fmt.Errorf("the controller made %d of %d pods: %w", i, count, ctx.Err())
		}
	}
	return last.at.Sub(began), nil
}

func (b *bench) kubePlace(ctx context.Context, w *world) (took time.Duration, err error) {
	err = b.withKube(ctx, w, func(_ context.Context, _ *podWatch, placed time.Duration) error {
		took = placed
		return nil
	})
	return took, err
}

func (b *bench) kubeReact(ctx context.Context, w *world, missing []pod) (got reactions, err error) {
	err = b.withKube(ctx, w, func(ctx context.Context, pods *podWatch, _ time.Duration) (err error) {
		b.say("Kubernetes, label: %d trials", len(missing))
		got.label, err = series(ctx, missing, func(ctx context.Context, p pod) (time.Duration, error) {
			return pods.time(ctx, 1, http.MethodPatch, "/api/v1/nodes/"+string(p.node.name), `{"metadata":{"labels":{"env":"prod"}}}`)
		})
		if err != nil {
			return err
		}
		b.say("Kubernetes, repair: %d trials", b.trials)
		victims := shuffled(w.rng, pods.names)[:b.trials]
		got.repair, err = series(ctx, victims, func(ctx context.Context, name string) (time.Duration, error) {
			return pods.time(ctx, 1, http.MethodDelete, kubePods+"/"+name, "")
		})
		return err
	})
	return got, err
}
