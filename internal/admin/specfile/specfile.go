// Package specfile reads specs from files, folders and standard input, and works
// out which set each one describes.
package specfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/foreign"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is one spec. Set is nil if Err is set.
type File struct {
	Path string
	Set  *fleet.Set
	Err  error
}

// Request names what to read.
type Request struct {
	Paths []string
	// Recursive reads the folders inside a folder too.
	Recursive bool
	Stdin     io.Reader
	// ID, unless empty, is the id of the only spec.
	ID types.SetID
}

// ErrSeveral means that an id was given for more than one spec.
var ErrSeveral = errors.New("--id names one set, but there are several files; give each an id field or a name of its own")

// Found is every file that a request names, valid or not.
type Found struct {
	Files []File
	// Skipped are the subfolders whose specs were not read.
	Skipped []string
}

// Sets returns the set of every file, or else all their faults.
func (f Found) Sets() (sets []*fleet.Set, err error) {
	if err := Faults(f.Files); err != nil {
		return nil, errors.Join(err, errors.New("nothing was written"))
	}
	for _, file := range f.Files {
		sets = append(sets, file.Set)
	}
	return sets, nil
}

// Warnings says what was passed over.
func (f Found) Warnings() []string {
	if len(f.Skipped) == 0 {
		return []string{}
	}
	return []string{fmt.Sprintf("the specs in %s were skipped; -R reads subfolders", words.Some(f.Skipped))}
}

// Read reads files. A folder stands for the .yaml, .yml and .json files in it.
func Read(request Request) (Found, error) {
	var (
		files   []File
		skipped []string
	)
	for _, path := range request.Paths {
		paths, left, err := expand(path, request.Recursive)
		skipped = append(skipped, left...)
		if err != nil {
			files = append(files, File{Path: path, Err: err})
		}
		for _, path := range paths {
			if !slices.ContainsFunc(files, func(f File) bool { return f.Path == path }) {
				files = append(files, File{Path: path})
			}
		}
	}
	if request.ID != "" && len(files) > 1 {
		return Found{}, ErrSeveral
	}
	first := map[types.SetRef]string{}
	for i := range files {
		f := &files[i]
		if f.Err == nil {
			f.Set, f.Err = read(f.Path, request)
		}
		if f.Path == Stdin {
			f.Path = "standard input"
		}
		if f.Err != nil {
			continue
		}
		if other, taken := first[f.Set.Ref]; taken {
			f.Set, f.Err = nil, fmt.Errorf("%s describes %s too; give one of them another id", other, f.Set.Ref)
		} else {
			first[f.Set.Ref] = f.Path
		}
	}
	return Found{Files: files, Skipped: foldersOf(skipped, files)}, nil
}

// Faults returns the errors of all the files, each with its path, or nil.
func Faults(files []File) error {
	var faults []error
	for _, f := range files {
		if f.Err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", f.Path, f.Err))
		}
	}
	return errors.Join(faults...)
}

func withoutPath(err error) error {
	if wrapped, ok := errors.AsType[*os.PathError](err); ok {
		return wrapped.Err
	}
	return err
}

func read(path string, request Request) (*fleet.Set, error) {
	in, name := request.Stdin, ""
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, withoutPath(err)
		}
		defer func() { _ = file.Close() }() // it is only read
		// The name of a pipe, such as /dev/fd/63, is no name for a set.
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && filepath.Dir(path) != "/dev" {
			name = filepath.Base(path)
			if isSpecName(name) {
				name = strings.TrimSuffix(name, filepath.Ext(name))
			}
		}
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, kv.MaxValueBytes+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	return parse(data, request.ID, types.SetID(name))
}

// controllerFields make a spec a replication controller's. One that has lost
// only replicas_desired is then told so.
var controllerFields = []string{"replicas_desired", "pod_labels", "allocation_strategy", "replace_after"}

// Parse reads a spec that comes from no file.
func Parse(data []byte, id types.SetID) (*fleet.Set, error) {
	if err := types.CheckName(id); err != nil {
		return nil, fmt.Errorf("the set's id: %w", err)
	}
	return parse(data, id, "")
}

func parse(data []byte, given, fromName types.SetID) (*fleet.Set, error) {
	set, err := parseSet(data, given, fromName)
	return set, foreign.Explain(data, err)
}

func parseSet(data []byte, given, fromName types.SetID) (*fleet.Set, error) {
	if len(data) > kv.MaxValueBytes {
		return nil, fmt.Errorf("the spec is over the %d KiB that fit in a Consul transaction; move large files into an artifact", kv.MaxValueBytes>>10)
	}
	root, err := document.Parse(data)
	if errors.Is(err, document.ErrEmpty) {
		return nil, errors.New("there is no spec here, only space and comments")
	}
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, document.Mismatch(root, "a spec: a map with node_selector and manifest")
	}
	ref := types.SetRef{Kind: types.DaemonSet}
	for key, value := range document.Pairs(root) {
		if slices.Contains(controllerFields, key.Value) {
			ref.Kind = types.ReplicationController
		}
		if key.Value == "id" && !document.IsNull(value) {
			ref.ID = types.SetID(value.Value)
		}
	}
	if given != "" && ref.ID != "" && given != ref.ID {
		return nil, fmt.Errorf("its id field is %s, but --id is %q; leave one out", document.QuoteName(string(ref.ID)), given)
	}
	ref.ID = cmp.Or(ref.ID, given, fromName)
	if ref.ID == "" {
		return nil, errors.New("the set has no id; add an id field, or pass --id")
	}
	if err := types.CheckName(ref.ID); err != nil {
		return nil, fmt.Errorf("the set's id: %w", err)
	}
	set := fleet.ParseSet(ref, kv.Entry{Key: keys.Spec(ref), Value: data})
	if set.Err != nil {
		return nil, set.Err
	}
	if err := manifest.CheckNew(set.Spec.Manifest.Text); err != nil {
		return nil, fmt.Errorf("manifest.%w", err)
	}
	for i, o := range set.Spec.Overrides {
		if err := manifest.CheckNew(o.Manifest.Text); err != nil {
			return nil, fmt.Errorf("override %d: manifest.%w", i+1, err)
		}
	}
	return set, nil
}
