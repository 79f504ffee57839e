package agent

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
	// Conditions keep their transition times, and their pressure, over a restart.
	Conditions []nodeinfo.Condition `json:"conditions,omitempty"`
	// Taints are those that the node's events already tell of.
	Taints []string `json:"taints,omitempty"`

	path  string
	saved []byte
}

// loadState reads a root's state, or makes a new one without saving it.
func loadState(root string, node types.NodeName) (*stateFile, error) {
	s := &stateFile{path: filepath.Join(root, stateName)}
	var err error
	s.saved, err = os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.Format, s.Node, s.RootID = stateFormat, node, rand.Text()
		return s, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; check --root, and run the agent as the user that owns it", err)
	}
	err = json.Unmarshal(s.saved, s)
	switch {
	case s.Format > stateFormat:
		return nil, fmt.Errorf("%s has format %d and this version reads format %d: %w", s.path, s.Format, stateFormat, cluster.ErrNewerFormat)
	case err != nil || s.Format < 1 || s.Node == "" || s.RootID == "":
		return nil, fmt.Errorf("%s is damaged; if this root is node %s's, delete the file, which stops no pod", s.path, node)
	case s.Node != node:
		return nil, fmt.Errorf("%s belongs to node %q, not %q; correct --node, or give this node a --root of its own", root, s.Node, node)
	}
	return s, nil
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
