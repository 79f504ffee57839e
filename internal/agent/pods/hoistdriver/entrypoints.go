package hoistdriver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const defaultEntryPoint = "bin/launch"

// entryPoints lists an install's programs. It follows no link out of dir.
func entryPoints(dir string, named []string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if len(named) == 0 {
		if _, err := root.Lstat(defaultEntryPoint); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		named = []string{defaultEntryPoint}
	}
	var paths []string
	for _, path := range named {
		path = filepath.Clean(path)
		if _, err := root.Lstat(path); err != nil {
			return nil, fmt.Errorf("entry point %.200q is not in the artifact; correct entry_points", path)
		}
		if info, err := root.Stat(path); err != nil || !info.IsDir() {
			if !mayRun(root, path) {
				return nil, fmt.Errorf("entry point %.200q is not executable; chmod +x it in the artifact", path)
			}
			paths = append(paths, path)
			continue
		}
		entries, err := fs.ReadDir(root.FS(), path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if inner := filepath.Join(path, entry.Name()); mayRun(root, inner) {
				paths = append(paths, inner)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// checkNotNested refuses an install that was packed from one folder too high.
func checkNotNested(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	nested, err := fs.Glob(root.FS(), "*/"+defaultEntryPoint)
	if len(nested) == 0 {
		return err
	}
	return fmt.Errorf("the artifact has no entry point, but has %.200q; name that in entry_points, "+
		"pack the artifact from inside that folder and give it a new location, or set data_only: true if nothing is to run", nested[0])
}

// mayRun leaves a link out of the install to be judged when the pod's user runs it.
func mayRun(root *os.Root, path string) bool {
	info, err := root.Stat(path)
	return err != nil || info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
