package image

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

type files = map[string]string

func newStore(t *testing.T) *Store {
	return New(Config{Dir: filepath.Join(t.TempDir(), "store"), MaxBytes: 1 << 20})
}

func imageOf(t *testing.T, layers ...files) (image testrig.Image) {
	for _, layer := range layers {
		image.Layers = append(image.Layers, testrig.Layer(t, layer))
	}
	return image
}

func pull(t *testing.T, s *Store, reference string) Image {
	t.Helper()
	image, err := s.Pull(t.Context(), reference)
	must(t, err)
	return image
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contents lists all but the folders below dir, as testrig.Layer takes them.
func contents(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(content)
		return err
	}))
	return found
}

func wantFiles(t *testing.T, image Image, want files) {
	t.Helper()
	if diff := cmp.Diff(want, contents(t, image.Root)); diff != "" {
		t.Errorf("the image's files (-want +got):\n%s", diff)
	}
}

func downloads(r *testrig.Registry) (n int) {
	for _, path := range r.Requests() {
		if strings.Contains(path, "/blobs/") {
			n++
		}
	}
	return n
}

func TestAnImageIsPulledAndThenServedWithTheRegistryDown(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	built := imageOf(t,
		files{"bin/app": "one", "etc/gone": "x", "opt/old": "x", "run/": "", "var/run": "-> /run"},
		files{"bin/app": "two", "etc/.wh.gone": "", "opt/.wh..wh..opq": "", "opt/new": "y", "var/run/pid": "1"})
	built.Config = v1.Config{Entrypoint: []string{"/bin/app"}, Cmd: []string{"-v"}, Env: []string{"A=b"}, User: "web", WorkingDir: "/opt", StopSignal: "SIGQUIT"}
	pushed := r.Push("app:v1", built)
	pulled := pull(t, s, pushed.Tagged)
	r.Stop()

	rebooted := New(s.cfg)
	stored, err := rebooted.Get(pulled.Digest)
	must(t, err)
	want := Image{Digest: Digest(pushed.Digest), Entrypoint: []string{"/bin/app"}, Cmd: []string{"-v"}, Env: []string{"A=b"}, User: "web", WorkingDir: "/opt", StopSignal: "SIGQUIT"}
	for _, got := range []Image{pulled, stored, pull(t, rebooted, pushed.Pinned)} {
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Image{}, "Root", "release")); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		wantFiles(t, got, files{"bin/app": "two", "opt/new": "y", "run/pid": "1", "var/run": "-> /run"})
	}
	if _, err := s.Get(Digest("sha256:" + strings.Repeat("0", 64))); !errors.Is(err, ErrAbsent) {
		t.Errorf("an unknown digest gave %v", err)
	}
	if _, err := s.Get("sha256:../images/" + Digest(pulled.Digest.Hex())); err == nil {
		t.Error("a path was taken for a digest")
	}
}

func TestAMovedTagDownloadsOnlyNewLayers(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	old := pull(t, s, r.Push("app:latest", imageOf(t, files{"base": "b"}, files{"app": "1"})).Tagged)
	before := downloads(r)
	fresh := pull(t, s, r.Push("app:latest", imageOf(t, files{"base": "b"}, files{"app": "2"})).Tagged)
	if got := downloads(r) - before; got != 2 {
		t.Errorf("%d downloads, want the config and one layer", got)
	}
	wantFiles(t, old, files{"base": "b", "app": "1"})
	wantFiles(t, fresh, files{"base": "b", "app": "2"})
}

func TestAnIndexGivesTheHostsPlatform(t *testing.T) {
	t.Parallel()
	r := testrig.StartRegistry(t)
	foreign := imageOf(t, files{"arch": "mips"})
	foreign.Arch = "mips"
	pushed := r.PushIndex("app:v1", foreign, imageOf(t, files{"arch": runtime.GOARCH}))
	image := pull(t, newStore(t), pushed.Tagged)
	wantFiles(t, image, files{"arch": runtime.GOARCH})
	if string(image.Digest) != pushed.Digest {
		t.Errorf("the digest is %s, want the index's %s", image.Digest, pushed.Digest)
	}
}
