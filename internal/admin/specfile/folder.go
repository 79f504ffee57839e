package specfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrEmptyFolder is the error of a folder that stands for no spec.
var ErrEmptyFolder = errors.New("the folder has no .yaml, .yml or .json file; folders inside it are read only with -R")

var extensions = []string{".yaml", ".yml", ".json"}

func isSpecName(name string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// expand returns the specs that a path stands for, and those in the subfolders that it
// leaves out. Names that start with a dot are passed over, and so are links to folders.
func expand(path string, recursive bool) (paths, left []string, err error) {
	if path == Stdin {
		return []string{path}, nil, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, withoutPath(err)
	}
	if !info.IsDir() {
		return []string{filepath.Clean(path)}, nil, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return withoutPath(err)
		case err != nil && recursive:
			return err
		case err != nil:
			return fs.SkipDir // it was not asked for
		case entry.Name()[0] == '.' && entry.IsDir():
			return fs.SkipDir
		case entry.Name()[0] == '.' || entry.IsDir() || !isSpecName(name):
		case recursive || name == entry.Name():
			paths = append(paths, filepath.Join(path, name))
		default:
			left = append(left, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = ErrEmptyFolder
	}
	return paths, left, err
}

// foldersOf returns the folders of those paths that are not among some files.
func foldersOf(paths []string, files []File) (folders []string) {
	for _, path := range paths {
		if !slices.ContainsFunc(files, func(f File) bool { return f.Path == path }) {
			folders = append(folders, filepath.Dir(path))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
