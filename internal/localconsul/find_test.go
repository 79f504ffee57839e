package localconsul

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func script(body string) string { return "#!/bin/sh\n" + body + "\n" }

// setPath makes PATH hold only the given shell scripts.
func setPath(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, body := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script(body)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func zipOf(t *testing.T, name, content string) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	file, err := w.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.Write([]byte(content))
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func checksumsOf(archive []byte) string {
	return fmt.Sprintf("%064d  consul_other.zip\n%x  %s\n", 0, sha256.Sum256(archive), archiveName)
}

// serveRelease returns options that point at a local release site, and its count of downloads.
func serveRelease(t *testing.T, archive []byte, checksums string) (FindOptions, *atomic.Int32) {
	var downloads atomic.Int32
	mux, folder := http.NewServeMux(), "/consul/"+releaseVersion+"/"
	mux.HandleFunc(folder+checksumsName, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, checksums) })
	if archive != nil {
		mux.HandleFunc(folder+archiveName, func(w http.ResponseWriter, _ *http.Request) {
			downloads.Add(1)
			_, _ = w.Write(archive)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return FindOptions{Dir: filepath.Join(t.TempDir(), "my tools"), ReleasesURL: server.URL}, &downloads
}

func serveGoodRelease(t *testing.T) (FindOptions, *atomic.Int32) {
	archive := zipOf(t, "consul", script("echo release"))
	return serveRelease(t, archive, checksumsOf(archive))
}

func wantOrigin(t *testing.T, opts FindOptions, want string) {
	t.Helper()
	path, err := Find(t.Context(), opts)
	if err != nil {
		t.Error(err)
		return
	}
	if output, err := exec.Command(path).Output(); err != nil || string(output) != want+"\n" {
		t.Errorf("%s printed %q (%v), want %s", path, output, err, want)
	}
}

func TestSourcesAreTriedInOrder(t *testing.T) {
	const conda = `
		test "$1 $4 $6 $7 $8 $9" = "create --prefix --override-channels --channel conda-forge consul" || exit 1
		PATH=/bin:/usr/bin
		mkdir -p "$5/bin" && printf '#!/bin/sh\necho %s\n' "${0##*/}" >"$5/bin/consul" && chmod +x "$5/bin/consul"`
	for want, scripts := range map[string]map[string]string{
		"path":       {"consul": "echo path", "micromamba": conda},
		"micromamba": {"micromamba": conda, "mamba": conda, "conda": conda},
		"conda":      {"mamba": "exit 1", "conda": conda},
		"release":    {"micromamba": "exit 0"},
	} {
		t.Run(want, func(t *testing.T) {
			setPath(t, scripts)
			opts, _ := serveGoodRelease(t)
			wantOrigin(t, opts, want)
		})
	}
}

func TestCallersShareOneFetch(t *testing.T) {
	setPath(t, nil)
	opts, downloads := serveGoodRelease(t)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { wantOrigin(t, opts, "release") })
	}
	wg.Wait()
	wantOrigin(t, opts, "release")
	if n := downloads.Load(); n != 1 {
		t.Errorf("downloaded %d times", n)
	}
}

func TestABadReleaseIsRefusedAndNotKept(t *testing.T) {
	setPath(t, nil)
	good, misnamed, broken := zipOf(t, "consul", script("true")), zipOf(t, "README", ""), zipOf(t, "consul", script("exit 1"))
	for _, c := range []struct {
		archive         []byte
		checksums, want string
	}{
		{good, checksumsOf([]byte("other")), "checksum mismatch"},
		{good, "", "does not list"},
		{good, strings.Repeat("x", maxChecksumsBytes+1), "larger than 1 MiB"},
		{nil, checksumsOf(good), "404"},
		{misnamed, checksumsOf(misnamed), "unpack"},
		{broken, checksumsOf(broken), "does not run"},
	} {
		opts, _ := serveRelease(t, c.archive, c.checksums)
		_, err := Find(t.Context(), opts)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "put it on PATH") {
			t.Errorf("want %q and advice, got %v", c.want, err)
		}
		if left, _ := os.ReadDir(opts.Dir); len(left) != 1 {
			t.Errorf("%s: left %v, want only the lock", c.want, left)
		}
	}
}
