package pods

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// podState is all that is known of a pod, and the content of state/<pod>.json.
type podState struct {
	Wanted   storedManifest `json:"wanted"`
	Cluster  cluster.ID     `json:"cluster"`
	Removing bool           `json:"removing,omitempty"`
	// Failure says why the pod cannot be brought to Wanted, or removed.
	Failure string `json:"failure,omitempty"`
	// Installed is the manifest last launched.
	Installed storedManifest `json:"installed,omitzero"`
	// Current is nil until a revision has been prepared.
	Current *release `json:"current,omitempty"`
	// Script is the lifecycle script that is running, if any.
	Script proc.ID `json:"script,omitzero"`
	// Ask is the latest request to apply changed secrets.
	Ask ask `json:"ask,omitzero"`
	// RestartOrder is the last order to restart. Restarting is set until the pod has stopped for it.
	RestartOrder nodeinfo.Mark `json:"restart_order,omitempty"`
	Restarting   bool          `json:"restarting,omitempty"`

	// suspended is set while a suspension covers the pod, and stopped once it has no process.
	suspended, stopped bool
	waits              orderWait
	// secretFault says why the secrets cannot be refreshed.
	secretFault string
	// refused is set while Verify refuses Wanted.
	refused bool
	// lost says that Wanted holds only the pod's id. See lostState.
	lost bool
}

// storedManifest is a manifest that is kept as its text, in base64 since that need not be UTF-8.
type storedManifest struct{ *manifest.Manifest }

func (s storedManifest) MarshalJSON() ([]byte, error) { return json.Marshal([]byte(s.Text)) }

func (s *storedManifest) UnmarshalJSON(data []byte) (err error) {
	var text []byte
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	s.Manifest, err = manifest.Parse(text)
	return err
}

// readStates returns the state of every pod that has a file or a process.
func (root rootDir) readStates(all drivers) ([]*podState, error) {
	entries, err := os.ReadDir(root.path("state"))
	var states []*podState
	for _, entry := range entries {
		path := root.path("state", entry.Name())
		if interrupted, _ := filepath.Match(atomicfile.TempPattern, entry.Name()); interrupted {
			err = errors.Join(err, os.Remove(path))
			continue
		}
		id, isState := strings.CutSuffix(entry.Name(), stateSuffix)
		if !isState {
			continue
		}
		// A pod whose id is shortened in the file's name is found by its processes.
		switch state, readErr := root.readState(all, path); {
		case readErr == nil:
			states = append(states, state)
		case types.CheckName(id) == nil:
			states = append(states, lostState(types.PodID(id), fmt.Sprintf("cannot read %s: %v", path, readErr)))
		}
	}
	return root.withLostPods(states), err
}

func (root rootDir) hasState(id types.PodID) bool {
	_, err := os.Lstat(root.stateFile(id))
	return err == nil
}

func (root rootDir) readState(all drivers, path string) (*podState, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state := new(podState)
	if err := json.Unmarshal(text, state); err != nil {
		return nil, err
	}
	if state.Wanted.Manifest == nil || root.stateFile(state.Wanted.ID) != path || !state.Current.valid() {
		return nil, errors.New("it is not the state of that pod")
	}
	if state.Current != nil && !all.cover(state.Current.Manifest.Manifest) {
		return nil, errors.New("the pod runs a type of launchable that this version has no driver for")
	}
	state.Current.noteSource()
	return state, nil
}

// locked reads the pod's state, or changes it without saving.
func (p *pod) locked(f func()) {
	p.runner.mu.Lock()
	defer p.unlockAndPublish()
	f()
}

// update changes the pod's state and saves it.
func (p *pod) update(f func()) {
	p.locked(f)
	p.saveOrRetry()
}

// saveOrRetry leaves a failed save to keepSaved.
func (p *pod) saveOrRetry() {
	if p.save() != nil {
		p.dirty.Ring()
	}
}

func (p *pod) save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.runner.mu.Lock()
	text, err := json.Marshal(p.state)
	storable := p.runner.pods[p.id] == p && !p.state.lost
	p.runner.mu.Unlock()
	if err != nil || !storable || bytes.Equal(text, p.saved) {
		return err
	}
	if err := atomicfile.Write(p.runner.root.stateFile(p.id), text); err != nil {
		return err
	}
	p.saved = text
	return nil
}

// keepSaved stores what Ensure and Remove change, even while run is busy.
func (p *pod) keepSaved(ctx context.Context) {
	for retry := (pace.Backoff{Min: time.Second}); ctx.Err() == nil; {
		select {
		case <-p.dirty:
		case <-ctx.Done():
		}
		if err := p.save(); err != nil {
			p.log.WithError(err).Error("cannot store the pod's state")
			p.dirty.Ring()
			_ = retry.Wait(ctx) // The loop checks ctx.
		}
	}
}

func (p *pod) unlockAndPublish() {
	p.watch.endIfStale(p.state)
	status := p.state.status()
	changed := !reflect.DeepEqual(status, p.status)
	p.status = status
	p.runner.mu.Unlock()
	if changed {
		p.runner.cfg.Changed()
	}
}
