package agent

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/selflabel"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	stateName   = "agent.json"
	stateFormat = 1
)

// stateFile is what one run of the agent leaves for the next.
type stateFile struct {
	Format int            `json:"format"`
	Node   types.NodeName `json:"node"`
	// RootID is random, and marks the lock as this root's.
	RootID  string     `json:"root_id"`
	Session kv.Session `json:"session,omitempty"`
	// Place is where Session was taken. It is empty in an older agent's state.
	Place host.Place `json:"place,omitempty"`
	// Conditions keep their transition times, and their pressure, over a restart.
	Conditions []nodeinfo.Condition `json:"conditions,omitempty"`
	// Taints are those that the node's events already tell of.
	Taints []string `json:"taints,omitempty"`
	// ConsulLabels are published until Consul can be read again.
	ConsulLabels selflabel.Known `json:"consul_labels,omitzero"`

	path  string
	saved []byte
	// damaged says that this state replaces a file that made no sense.
	damaged bool
}

var errDamagedState = errors.New("is damaged")

func readState(root string) (*stateFile, error) {
	s := &stateFile{path: filepath.Join(root, stateName)}
	var err error
	s.saved, err = os.ReadFile(s.path)
	if err != nil {
		return nil, fmt.Errorf("%w; check --root, and run the agent as the user that owns it", err)
	}
	err = json.Unmarshal(s.saved, s)
	switch {
	case s.Format > stateFormat:
		return nil, fmt.Errorf("%s has format %d and this version reads format %d: %w", s.path, s.Format, stateFormat, cluster.ErrNewerFormat)
	case err != nil || s.Format < 1 || s.Node == "" || s.RootID == "":
		return nil, fmt.Errorf("%s %w", s.path, errDamagedState)
	}
	return s, nil
}

// loadState reads a root's state, or makes a new one without saving it.
func loadState(root string, node types.NodeName) (*stateFile, error) {
	s, err := readState(root)
	damaged := errors.Is(err, errDamagedState)
	switch {
	case damaged || errors.Is(err, fs.ErrNotExist):
		return &stateFile{Format: stateFormat, Node: node, RootID: rand.Text(), path: filepath.Join(root, stateName), damaged: damaged}, nil
	case err != nil:
		return nil, err
	case s.Node != node:
		return nil, fmt.Errorf("%s belongs to node %q, not %q; correct --node, or give this node a --root of its own", root, s.Node, node)
	}
	return s, nil
}

// DefaultNode returns the name of the node that root belongs to or, for a new root, the host name.
func DefaultNode(root string) (types.NodeName, error) {
	s, err := readState(root)
	switch {
	case err == nil:
		return s.Node, nil
	case errors.Is(err, errDamagedState):
		return "", fmt.Errorf("%w, so the node's name is not known; give --node once", err)
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	name, err := os.Hostname()
	if err == nil {
		err = types.CheckName(name)
	}
	if err != nil {
		return "", fmt.Errorf("the host name cannot be the node's: %w; give --node", err)
	}
	return types.NodeName(name), nil
}

// moveTo forgets a session that was taken in another place.
func (s *stateFile) moveTo(place host.Place) {
	if s.Place != "" && s.Place != place {
		s.Session = ""
	}
	s.Place = place
}

// settleState ties the state to the root, which the agent has locked, and saves it.
func (a *agent) settleState(ctx context.Context) error {
	place, err := host.ReadPlace(ctx, a.cfg.Root)
	if err != nil {
		return err
	}
	if a.state.damaged {
		a.log.Warnf("%s %v, and is made afresh; the pods stay as they are", a.state.path, errDamagedState)
	}
	a.state.moveTo(place)
	a.saveState()
	return nil
}

// save replaces the file, whole or not at all, if the state has changed.
func (s *stateFile) save() error {
	data := status.Encode(s)
	if bytes.Equal(data, s.saved) {
		return nil
	}
	if err := atomicfile.Write(s.path, data); err != nil {
		return err
	}
	s.saved = data
	return nil
}
