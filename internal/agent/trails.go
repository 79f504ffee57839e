package agent

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const trailsName = "agent-trails.json"

// trails keeps each pod's trail across restarts of the agent.
type trails struct {
	path      string
	of, saved map[types.PodID]trail
}

// loadTrails returns none, with the error, if the file cannot be used. The reports
// that the agent then finds are taken for its own.
func loadTrails(root string) (*trails, error) {
	t := &trails{path: filepath.Join(root, trailsName), of: map[types.PodID]trail{}}
	data, err := os.ReadFile(t.path)
	if err == nil {
		err = json.Unmarshal(data, &t.saved)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		maps.Copy(t.of, t.saved)
		return t, nil
	}
	return t, err
}

// keepOnly drops the trails of pods that are gone or going.
func (t *trails) keepOnly(running []pods.Status) {
	maps.DeleteFunc(t.of, func(id types.PodID, _ trail) bool {
		return !slices.ContainsFunc(running, func(pod pods.Status) bool { return pod.ID == id && !pod.Removing })
	})
}

func (t *trails) save() error {
	if maps.Equal(t.of, t.saved) {
		return nil
	}
	if err := atomicfile.Write(t.path, status.Encode(t.of)); err != nil {
		return err
	}
	t.saved = maps.Clone(t.of)
	return nil
}

// saveTrails only logs a failure, as saveState does.
func (a *agent) saveTrails() {
	a.faults.note("save what the agent knows of its pods' keys", a.trails.save())
}
