package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func entry(kind byte, name string, mode int64, target string) testrig.Entry {
	return testrig.Entry{Header: tar.Header{Typeflag: kind, Name: name, Mode: mode, Linkname: target}}
}

func unzipped(t *testing.T, layer []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(layer))
	must(t, err)
	plain, err := io.ReadAll(r)
	must(t, err)
	return plain
}

func TestLayersOfEachCompression(t *testing.T) {
	t.Parallel()
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	built := imageOf(t, files{"gzip": "1"}, files{"zstd": "2"}, files{"plain": "3"}, files{})
	built.Layers[1] = encoder.EncodeAll(unzipped(t, built.Layers[1]), nil)
	built.Layers[2] = unzipped(t, built.Layers[2])
	built.Layers = append(built.Layers, built.Layers[0])
	wantFiles(t, pull(t, newStore(t), testrig.StartRegistry(t).Push("app:v1", built).Tagged), files{"gzip": "1", "zstd": "2", "plain": "3"})
}

func TestABadImageIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	r, outside := testrig.StartRegistry(t), t.TempDir()
	of := func(entries ...testrig.Entry) testrig.Image {
		return testrig.Image{Layers: [][]byte{testrig.LayerOf(t, entries...)}}
	}
	many, deep := files{}, files{}
	for i := range 300 {
		many[fmt.Sprint(i)] = ""
	}
	for i := range 3 {
		deep[fmt.Sprint(i, strings.Repeat("/a", 100))] = ""
	}
	half, up := strings.Repeat("x", 600<<10), strings.Repeat("../", 20)+outside
	for name, c := range map[string]struct {
		image testrig.Image
		want  string
	}{
		"dots":            {imageOf(t, files{up + "/x": ""}), "its path leaves the image's folder"},
		"hard-link":       {of(entry(tar.TypeLink, "x", 0o644, "../image.json")), "hard link that leaves"},
		"link":            {imageOf(t, files{"a": "-> " + up}, files{"a/x": "", "b": ""}), `cannot unpack "a/x": path escapes`},
		"large-unpacked":  {imageOf(t, files{"a": half}, files{"b": half}), "over the size limit of 1M"},
		"large-packed":    {testrig.Image{Layers: [][]byte{make([]byte, 2<<20)}}, "over the size limit"},
		"many-files":      {imageOf(t, many), "over the size limit"},
		"implied-folders": {imageOf(t, deep), "over the size limit"},
		"too-deep":        {imageOf(t, files{strings.Repeat("a/", 200): ""}), "more than 128 folders deep"},
		"no-archive":      {testrig.Image{Layers: [][]byte{[]byte(half)}}, "as a tar archive"},
		"cut-short":       {testrig.Image{Layers: [][]byte{unzipped(t, testrig.Layer(t, files{"a": half}))[:9000]}}, `cannot unpack "a": unexpected EOF`},
		"foreign":         {testrig.Image{Arch: "mips"}, "built for linux/mips"},
	} {
		s := newStore(t)
		_, err := s.Pull(t.Context(), r.Push("app:"+name, c.image).Tagged)
		wantText(t, fmt.Sprint(err), "app:"+name+": ", c.want)
		for _, dir := range []string{filepath.Join(s.cfg.Dir, imagesName), outside} {
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("%s left %v in %s", name, left, dir)
			}
		}
	}
}

func TestAnAlteredLayerIsNeverUnpacked(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	layer := unzipped(t, testrig.Layer(t, files{"app": "genuine"}))
	alter := func(b []byte) []byte { return bytes.Replace(b, []byte("genuine"), []byte("altered"), 1) }
	pushed := r.Push("app:v1", testrig.Image{Layers: [][]byte{layer}})
	r.Set(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, request)
		_, _ = w.Write(alter(answer.Body.Bytes()))
	})
	_, err := s.Pull(t.Context(), pushed.Pinned)
	wantText(t, fmt.Sprint(err), "layer ", "does not match its digest")
	if left := contents(t, s.cfg.Dir); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}

	r.Set(nil)
	pull(t, s, pushed.Pinned)
	for name := range contents(t, filepath.Join(s.cfg.Dir, layersName)) {
		must(t, os.WriteFile(filepath.Join(s.cfg.Dir, layersName, name), alter(layer), 0o600))
	}
	next := r.Push("app:v2", testrig.Image{Layers: [][]byte{layer, testrig.Layer(t, files{"more": ""})}})
	wantFiles(t, pull(t, s, next.Pinned), files{"app": "genuine", "more": ""})
}

// The puller's umask is 077.
func TestModesAndOwnersSurviveButGiveNoPrivilege(t *testing.T) {
	t.Parallel()
	r := testrig.StartRegistry(t)
	owned, capable := entry(tar.TypeReg, "usr/owned", 0o640, ""), entry(tar.TypeReg, "usr/capable", 0o755, "")
	owned.Uid, owned.Gid = 1234, 5678
	capable.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.opaque": "y"}
	pushed := r.Push("app:v1", testrig.Image{Layers: [][]byte{
		testrig.LayerOf(t, entry(tar.TypeDir, "usr/", 0o555, ""), entry(tar.TypeReg, "usr/su", 0o6755, ""), owned, capable,
			entry(tar.TypeLink, "usr/twin", 0o6755, "usr/su"), entry(tar.TypeReg, "usr/shadow", 0, ""), entry(tar.TypeDir, "tmp/", 0o1777, ""),
			entry(tar.TypeChar, "tmp/char", 0o666, ""), entry(tar.TypeBlock, "tmp/block", 0o666, ""), entry(tar.TypeFifo, "usr/pipe", 0o644, "")),
		testrig.Layer(t, files{"usr/later": "", "implied/file": ""}),
	}})
	other := r.Push("other:v1", testrig.Image{})
	asEachUser(t, func(t *testing.T, p puller) {
		root := p.pull(pushed.Tagged).Root
		want := map[string]fs.FileMode{
			"../../..": fs.ModeDir | 0o700, ".": fs.ModeDir | 0o755, "tmp": fs.ModeDir | fs.ModeSticky | 0o777, "usr/pipe": fs.ModeNamedPipe | 0o644,
			"usr/su": 0o755, "usr/twin": 0o755, "usr/later": 0o755, "usr/owned": 0o640, "usr": fs.ModeDir | 0o755, "usr/shadow": 0o600,
		}
		if p.isRoot() {
			want["usr"], want["usr/shadow"], want["implied"] = fs.ModeDir|0o555, 0, fs.ModeDir|0o755
		}
		for name, mode := range want {
			info, err := os.Lstat(filepath.Join(root, name))
			must(t, err)
			if info.Mode() != mode {
				t.Errorf("%s is %s, want %s", name, info.Mode(), mode)
			}
			if stat := info.Sys().(*syscall.Stat_t); name == "usr/owned" && p.isRoot() != (stat.Uid == 1234 && stat.Gid == 5678) {
				t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
			}
		}
		if devices, _ := os.ReadDir(filepath.Join(root, "tmp")); len(devices) > 0 {
			t.Errorf("these were made: %v", devices)
		}
		if _, err := unix.Getxattr(filepath.Join(root, "usr/capable"), "user.overlay.opaque", nil); err == nil {
			t.Error("an extended attribute was kept")
		}
		p.pull(other.Tagged)
		if _, err := os.Lstat(root); err == nil {
			t.Error("the image was not pruned")
		}
	})
}

func TestUnpackingLeavesTheUmaskAlone(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "layer")
	must(t, syscall.Mkfifo(path, 0o600))
	u := unpacker{root: t.TempDir(), files: budget{limit: 1 << 20}}
	done := make(chan error)
	go func() { done <- u.unpack(t.Context(), path) }()
	layer, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	// With only its first header sent, the layer stays half unpacked.
	_, err = layer.Write(unzipped(t, testrig.Layer(t, files{"a": ""}))[:512])
	must(t, err)
	testrig.EventuallyNil(t, "the first file", func() error { return unix.Access(filepath.Join(u.root, "a"), unix.F_OK) })
	if mask := syscall.Umask(0o027); mask != 0o027 {
		t.Errorf("the umask is %#o", mask)
	}
	must(t, layer.Close())
	must(t, <-done)
}
