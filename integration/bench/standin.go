package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// A real pod takes about this long to start, and is trusted this much later.
const (
	standInStart  = 20 * time.Millisecond
	standInSettle = 750 * time.Millisecond
)

var errStandIn = errors.New("a stand-in has no process")

// standIn takes the place of a pods.Runner. It starts nothing, and takes each pod
// through the statuses of one that starts well, so that its agent reports as often.
type standIn struct {
	changed func()

	mu   sync.Mutex
	pods map[types.PodID]pods.Status
}

func (s *standIn) Ensure(m *manifest.Manifest, from cluster.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod, known := s.pods[m.ID]
	if known && pod.Wanted == m.Revision {
		pod.Cluster = from
		s.pods[m.ID] = pod
		return
	}
	if known {
		pod.Wanted, pod.Starting, pod.Health, pod.Message = m.Revision, m.Revision, nodeinfo.Unknown, "stopping"
	} else {
		pod = pods.NewStatus(m)
	}
	pod.Cluster = from
	s.pods[m.ID] = pod
	s.changed()
	s.later(standInStart, m, func(pod *pods.Status) {
		pod.Installed, pod.Starting, pod.HealthRevision, pod.Message = m.Text, "", m.Revision, "starting"
		s.later(standInSettle, m, func(pod *pods.Status) { pod.Health, pod.Message = nodeinfo.Passing, "" })
	})
}

// later changes a pod's status, if m is still wanted then.
func (s *standIn) later(delay time.Duration, m *manifest.Manifest, change func(*pods.Status)) {
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if pod := s.pods[m.ID]; pod.Wanted == m.Revision {
			change(&pod)
			s.pods[m.ID] = pod
			s.changed()
		}
	})
}

func (s *standIn) Remove(id types.PodID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pods, id)
	s.changed()
}

func (s *standIn) Pods() []pods.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.pods), func(a, b pods.Status) int { return cmp.Compare(a.ID, b.ID) })
}

// runs reports whether a set's pod is healthy at the set's version.
func (s *standIn) runs(wanted plainSet) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod := s.pods[wanted.manifest.ID]
	return pod.Health == nodeinfo.Passing && pod.HealthRevision == wanted.manifest.Revision
}

func (*standIn) Features() []types.Feature      { return []types.Feature{nodeinfo.FeatureExec} }
func (*standIn) LimitsEnforced() (bool, string) { return true, "" }
func (*standIn) DriverFaults() []string         { return nil }

// The benchmark gives no orders, and has no keyring.

func (*standIn) Run(context.Context)                      {}
func (*standIn) Close()                                   {}
func (*standIn) Reconsider()                              {}
func (*standIn) Suspend([]nodeinfo.Suspension)            {}
func (*standIn) Suspensions() []nodeinfo.Suspension       { return nil }
func (*standIn) Restart(types.PodID, nodeinfo.Mark) error { return errStandIn }
func (*standIn) CheckMaskable(types.PodID) error          { return errStandIn }
