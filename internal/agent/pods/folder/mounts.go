package folder

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
)

// CheckNoMounts fails if path is a folder with a mount at it or below it. What is in
// a mount is not the agent's to delete.
func CheckNoMounts(path string) error {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // Whatever is wrong with path, deleting it reports.
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if err == nil && len(mounts) > 0 {
		return fmt.Errorf("%s is not deleted, as something is mounted at %q; unmount that", path, mounts[0].Mountpoint)
	}
	return err
}
