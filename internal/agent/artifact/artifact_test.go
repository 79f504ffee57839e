package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

const testLimit = 64 << 10

func file(name string, size int64) tar.Header {
	return tar.Header{Name: name, Mode: 0o4777, Size: size}
}

func dir(name string, mode int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}
}

func symlink(name, to string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
}

func hardLink(name, to string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: to}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pack(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		must(t, w.WriteHeader(&h))
		_, err := w.Write(make([]byte, h.Size))
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

// unpackBesideVictim fails the test if anything outside the folder changes, or
// the folder outgrows the limit.
func unpackBesideVictim(t *testing.T, archive []byte, strip int) (string, error) {
	outer := t.TempDir()
	dir, victim := filepath.Join(outer, "dir"), filepath.Join(outer, "victim")
	must(t, os.Mkdir(dir, 0o755))
	must(t, os.WriteFile(victim, []byte("safe"), 0o600))
	t.Cleanup(func() { must(t, folder.Remove(dir)) })
	download := io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive)))
	unpackErr := unpack(t.Context(), Source{MaxBytes: testLimit, Strip: strip}, download, dir)

	entries, _ := os.ReadDir(outer)
	text, _ := os.ReadFile(victim)
	var stat syscall.Stat_t
	must(t, syscall.Stat(victim, &stat))
	if len(entries) != 2 || string(text) != "safe" || stat.Nlink != 1 || stat.Mode&0o777 != 0o600 {
		t.Errorf("outside: %v, and the victim holds %q with %d links", entries, text, stat.Nlink)
	}
	sizes := map[uint64]int64{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			sizes[info.Sys().(*syscall.Stat_t).Ino] = info.Size()
			if info.Mode()&^0o755 != 0 {
				t.Errorf("%s has mode %s", path, info.Mode())
			}
		}
		return nil
	}))
	var total int64
	for _, size := range sizes {
		total += size
	}
	if total > testLimit {
		t.Errorf("%d bytes were unpacked", total)
	}
	return dir, unpackErr
}

var refused = map[string][]tar.Header{
	"parent":            {file("../victim", 1)},
	"through a link":    {symlink("up", ".."), file("up/victim", 1)},
	"through two links": {symlink("a", "."), symlink("b", "a/.."), file("b/new/x", 1)},
	"hard link":         {hardLink("h", "../victim")},
	"hard link by link": {symlink("up", ".."), hardLink("h", "up/victim")},
	"pipe by link":      {symlink("up", ".."), {Typeflag: tar.TypeFifo, Name: "up/pipe"}},
	"folder by link":    {symlink("up", ".."), dir("up/new", 0o700)},
	"many entries":      slices.Repeat([]tar.Header{dir("d", 0o700)}, 17),
	"long path":         {file(strings.Repeat("./", maxPathBytes)+"f", 0)},
	"large":             {file("a", testLimit/2), file("b", testLimit/2)},
	"many folders":      {file(strings.Repeat("d/", 20)+"f", 0)},
}

func TestUnpackRefuses(t *testing.T) {
	for name, headers := range refused {
		if _, err := unpackBesideVictim(t, pack(t, headers...), 0); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestUnpack(t *testing.T) {
	dir, err := unpackBesideVictim(t, pack(t,
		tar.Header{Typeflag: tar.TypeDir, Name: "./"}, file("./bin/a", 3), hardLink("bin/b", "./bin/a"), symlink("c", "bin/a"),
		symlink("d", "../victim"), file("d", 3)), 0)
	must(t, err)
	for _, name := range []string{"bin/a", "bin/b", "c", "d"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() != 3 || info.Mode()&0o100 == 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(pack(f, file("bin/a", 3), hardLink("b", "bin/a"), symlink("c", "../victim"), file("c", 1)), uint8(0))
	f.Add(pack(f, dir("./a", 0o500), file("./a/b", 1), hardLink("./a/b", "./a/b"), symlink("./c", "../victim"), dir("./c", 0o777)), uint8(1))
	for name, headers := range refused {
		if name != "large" {
			f.Add(pack(f, headers...), uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, tarball []byte, strip uint8) {
		_, _ = unpackBesideVictim(t, withChecksums(tarball), int(strip%4)) // Any error is fine.
	})
}

// withChecksums mends each header, or nearly every mutation would end at the first.
func withChecksums(tarball []byte) []byte {
	tarball = bytes.Clone(tarball)
	for rest := tarball; len(rest) >= 512; rest = rest[512:] {
		if string(rest[257:262]) == "ustar" {
			copy(rest[148:156], "        ")
			sum := 0
			for _, b := range rest[:512] {
				sum += int(b)
			}
			copy(rest[148:156], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return tarball
}

func TestInstall(t *testing.T) {
	good := gzipped(t, pack(t, file("a", 1)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(good)
		case "/cut":
			_, _ = w.Write(good[:len(good)-8])
		case "/page":
			_, _ = w.Write([]byte("<html>sign in</html>"))
		case "/endless":
			_, _ = w.Write(make([]byte, 2*testLimit))
		case "/stall":
			<-r.Context().Done()
		case "/loop":
			http.Redirect(w, r, "/loop?secret", http.StatusFound)
		case "/redirect":
			w.Header().Set("Location", "/%zz?secret")
			w.WriteHeader(http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	at := func(path string) string {
		return strings.Replace(server.URL, "://", "://me:secret@", 1) + path + "?secret"
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	for _, c := range []struct{ location, sum, want string }{
		{at("/good"), fmt.Sprintf("%x", sha256.Sum256(good)), "<nil>"},
		{at("/good"), "00", "the manifest says 00"},
		{at("/cut"), "", "cannot read the archive"},
		{at("/page"), "", "not a zip, nor a tar"},
		{at("/endless"), "", "over the size limit of 65536 bytes"},
		{at("/stall"), "", "nothing arrived"},
		{at("/redirect"), "", "Location"},
		{at("/loop"), "", "redirects more than 10 times"},
		{at("/absent"), "", "404"},
		{at("/%zz"), "", "not a URL"},
		{"file://" + pipe, "", "not a regular file"},
		{"app.tar.gz", "", "not supported"},
	} {
		source := Source{Location: c.location, SHA256: c.sum, MaxBytes: testLimit, Stall: time.Minute}
		if c.want == "nothing arrived" {
			source.Stall = 20 * time.Millisecond
		}
		if got := fmt.Sprint(Install(t.Context(), source, filepath.Join(t.TempDir(), "install"))); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", c.location, got, c.want)
		}
	}
}

func TestRedirectTellsAnotherHostNothing(t *testing.T) {
	requests := make(chan []byte, 1)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, false)
		requests <- request
		_, _ = w.Write([]byte("program"))
	}))
	defer mirror.Close()
	origin := httptest.NewServer(http.RedirectHandler(mirror.URL+"/app?signed", http.StatusFound))
	defer origin.Close()
	dir := filepath.Join(t.TempDir(), "install")
	location := strings.Replace(origin.URL, "://", "://me:secret@", 1) + "/app?secret"
	must(t, Install(t.Context(), Source{Location: location, Program: "app", MaxBytes: testLimit}, dir))
	if got := string(<-requests); strings.Contains(got, "secret") || strings.Contains(got, "Authorization") || !strings.Contains(got, "GET /app?signed ") {
		t.Errorf("the mirror got:\n%s", got)
	}
	wantTree(t, dir, ". drwxr-xr-x", "app -rwxr-xr-x program")
}
