package pods

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// rendered is the folder for what the agent renders for a pod. It is outside the
// home, so the pod's user can put no link in it, and it goes as soon as the pod does.
func (root rootDir) rendered(id types.PodID) string { return root.path("files", string(id)) }

// fileTree is the path of a folder in a pod's rendered one, which holds one set of files.
type fileTree string

func (t fileTree) path(name string) string { return filepath.Join(string(t), name) }

// filesOf returns the place of r's files, which is the same for every revision that runs.
func (p *pod) filesOf(r *release) fileTree {
	name := "live"
	if r.staged {
		name = "staged"
	}
	return fileTree(filepath.Join(p.runner.root.rendered(p.id), name))
}

// fileWriter writes one file for a pod's user.
type fileWriter func(path string, content []byte, mode os.FileMode) error

// writer returns the fileWriter for r's files. Staged ones are written anew for each use.
func (r *release) writer() fileWriter {
	write, owner := atomicfile.WriteWithMode, r.owner()
	if r.staged {
		write = atomicfile.WriteScratch
	}
	return func(path string, content []byte, mode os.FileMode) error {
		return write(path, content, owner.UID, owner.GID, mode)
	}
}

// writeFiles puts all that a release reads where its look-ups and variables point.
// It may be repeated. It is called for a staged copy first, then at a start or a reload.
func (p *pod) writeFiles(r *release) error {
	if err := p.home.writeConfig(r); err != nil {
		return err
	}
	return errors.Join(p.writeSecretFiles(r), p.filesOf(r).write(r.Manifest.Files, r.writer()))
}

// write makes the tree hold these files and no others. Each is replaced atomically,
// and the folders stay, since a program may be in one or watch it.
func (t fileTree) write(files []manifest.File, write fileWriter) error {
	if len(files) == 0 {
		return folder.Remove(string(t))
	}
	if err := t.removeOthers(files); err != nil {
		return err
	}
	for _, f := range files {
		if err := t.makeFolders(f.Name); err != nil {
			return err
		}
		if f.Secret {
			f.Mode &= 0o700
		}
		if err := write(t.path(f.Name), []byte(f.Content), f.Mode); err != nil {
			return err
		}
	}
	return nil
}

// makeFolders makes those that lead to a file, from the pod's rendered folder down.
func (t fileTree) makeFolders(name string) error {
	path := filepath.Dir(string(t))
	for _, next := range append([]string{filepath.Base(string(t))}, strings.Split(name, "/")...) {
		if err := folder.MakeOwn(path, 0o755); err != nil {
			return err
		}
		path = filepath.Join(path, next)
	}
	return nil
}

func (t fileTree) removeOthers(files []manifest.File) error {
	return folder.IgnoreAbsent(fs.WalkDir(os.DirFS(string(t)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if slices.ContainsFunc(files, func(f manifest.File) bool {
			return entry.IsDir() && strings.HasPrefix(f.Name, name+"/") || !entry.IsDir() && f.Name == name
		}) {
			return nil
		}
		if err := folder.Remove(t.path(name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	}))
}

// stage returns a copy of r whose files are written beside the live ones. The
// caller deletes them with unstage, whatever the result.
func (p *pod) stage(r *release) (*release, error) {
	staged := r.unstartedCopy()
	staged.staged, staged.ConfigName = true, stagedConfig
	if err := p.resolve(staged); err != nil {
		return nil, err
	}
	return staged, p.writeFiles(staged)
}

func (p *pod) unstage(r *release) {
	staged := &release{Manifest: r.Manifest, staged: true, ConfigName: stagedConfig}
	err := errors.Join(folder.Remove(string(p.filesOf(staged))), folder.Remove(string(p.secretFilesOf(staged))))
	for _, f := range p.home.configFiles(staged) {
		err = errors.Join(err, folder.Remove(f.path))
	}
	if err != nil {
		p.log.WithError(err).Warn("cannot delete the staged files")
	}
}
