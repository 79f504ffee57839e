package pods

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// LogFile is the current file of one process's output. Older output is in
// Path.1, and older still in Path.2.
type LogFile = podlog.File

// LogFiles lists a pod's files of output, in order of name.
func LogFiles(path string, pod types.PodID) ([]LogFile, error) {
	if err := types.CheckName(pod); err != nil {
		return nil, err
	}
	root, err := findRoot(path)
	if err != nil {
		return nil, err
	}
	files, err := root.logs().Files(pod)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("pod %s has not run under %s: %w", pod, path, fs.ErrNotExist)
	}
	return files, err
}

// SecretHider returns a function that masks a pod's secrets in its output, even those
// that the agent reads later. It masks nothing for a user who cannot read them.
func SecretHider(path string, pod types.PodID) func(text string) string {
	store := secrets.NewStore(rootDir(path).secretStore(pod))
	return func(text string) string {
		_ = store.Load() // Whoever gets this far can read the output's files as they are.
		return store.Mask().Hide(text)
	}
}

// IsRetained reports whether a pod has been removed from the root at path, and its files are kept.
func IsRetained(path string, pod types.PodID) bool { return rootDir(path).isRetained(pod) }

// IsPresent reports whether the root at path has a pod that has not been removed.
func IsPresent(path string, pod types.PodID) bool { return rootDir(path).hasState(pod) }

// CheckMaskable fails if the pod may have printed secrets that SecretHider does not know.
func (r *Runner) CheckMaskable(id types.PodID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.pods[id]; p != nil && (p.state.lost || p.hasLostSecrets()) {
		return fmt.Errorf("the agent has lost its copy of the secrets or the state of pod %s, so it cannot mask the output; read it on the node", id)
	}
	return nil
}
