package pods

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
)

// home is the path of a pod's folder.
//
// The agent owns it, and every folder below it that the agent writes in. The
// pod's user can add to it through its group, but it is sticky, so that user
// cannot swap one of those folders for a link.
type home string

const homeMode = fs.ModeSticky | 0o775

func (h home) path(names ...string) string { return filepath.Join(string(h), filepath.Join(names...)) }

// handTo gives the home to a release's user, and stores the release's manifest there.
func (h home) handTo(r *release) error {
	if err := os.Lchown(string(h), -1, r.owner().GID); err != nil {
		return err
	}
	// The pod's user owns this file, so may have put anything in its place.
	current := h.path("current_manifest.yaml")
	if err := folder.Remove(current); err != nil {
		return err
	}
	return atomicfile.WriteAs(current, []byte(r.Manifest.Text), r.owner().UID, r.owner().GID)
}
