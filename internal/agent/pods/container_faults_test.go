//go:build containers

package pods

import (
	"archive/tar"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// mountOnHost mounts until the test ends.
func mountOnHost(t *testing.T, source, target, kind string, flags uintptr, options string) (unmount func()) {
	t.Helper()
	must(t, os.MkdirAll(target, 0o755))
	must(t, syscall.Mount(source, target, kind, flags, options))
	unmount = func() { _ = syscall.Unmount(target, syscall.MNT_DETACH) }
	t.Cleanup(unmount)
	return unmount
}

// flipByte alters each large blob on its way.
func flipByte(w http.ResponseWriter, r *http.Request, registry http.Handler) {
	answer := httptest.NewRecorder()
	registry.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	if strings.Contains(r.URL.Path, "/blobs/") && strings.HasPrefix(string(body), "\x1f\x8b") {
		body[4] ^= 1 // Its time, which gzip does not check.
	}
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body)
}

func TestContainerThatCannotBePreparedLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	mountOnHost(t, "none", disk, "tmpfs", 0, "size=16m,mode=755")
	t.Cleanup(func() { must(t, StopAll(context.Background(), disk)) })
	n := startNode(t, Config{Root: disk, ArtifactBytes: 32 << 20})
	r, altering := testrig.StartRegistry(t), testrig.StartRegistry(t)
	altering.Set(flipByte)
	base := pushBusybox(t, r).Pinned
	text := oci.podWith(inImage(base, idle), "status: {command: [/bin/true], timeout: 20s}")
	old := n.run(text)
	with := func(r *testrig.Registry, path string, size int) string {
		layer := testrig.LayerOf(t, testrig.Entry{Header: tar.Header{Name: path, Mode: 0o644}, Content: strings.Repeat("x", size)})
		return inImage(pushBusybox(t, r, layer).Pinned, idle)
	}
	for fields, why := range map[string]string{
		inImage(r.Host+"/app:absent", idle):                                    "no such image",
		with(altering, "altered", 1):                                           "digest",
		with(r, "../../../escaped", 1):                                         "escaped",
		with(r, "huge", 33<<20):                                                "limit",
		with(r, "large", 20<<20):                                               "the disk is full",
		"image: " + base:                                                       "the image names no program",
		"image: " + base + "\n    command: [nosuch]":                           `the image has no program "nosuch"`,
		inImage(base, idle) + "\n    user: nosuch":                             `cannot run as "nosuch"`,
		inImage(base, idle) + "\n    mounts: [{source: /no/such, target: /a}]": `cannot mount "/no/such"`,
		inImage(base, idle) + "\n    user: 7\n  other: {launchable_type: oci, user: 8, command: [sh], image: " + base + "}": "a pod's files have one owner",
	} {
		s := n.awaitHealth(n.ensure(oci.podWith(fields)), nodeinfo.Critical)
		wantContains(t, s.Message, why)
		if !slices.Equal(s.PIDs, old.PIDs) || !alive(old.PIDs[0]) || s.Installed != text {
			t.Errorf("%s: before %+v, then %+v", why, old, s)
		}
	}
	n.run(text)
	// The full disk has cost the running image its packed layer too, unless a later pull fetched that again.
	testrig.Eventually(t, "the other layers to go", func() bool { return len(n.list("images", "layers")) <= 1 })

	// An update keeps the layer that both images have, and no other.
	n.run(oci.podWith(with(r, "second", 1)))
	s := n.run(oci.podWith(with(r, "third", 1)))
	if layers, images := n.list("images", "layers"), n.list("images", "images"); len(layers) != 2 || len(images) != 1 {
		t.Errorf("the layers are %q, and the images %q", layers, images)
	}
	n.removeAndWantNothingLeft(s.PIDs...)
}

func TestContainerPassesItsChecksOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk, other := t.TempDir(), t.TempDir()
	mountOnHost(t, "none", disk, "tmpfs", 0, "size=8m,mode=755")
	t.Cleanup(func() { must(t, StopAll(context.Background(), disk)) })
	n := startNode(t, Config{Root: disk})
	checks, filler := filepath.Join(other, "checks"), filepath.Join(disk, "filler")
	n.run(oci.pod(t, idle, oci.seeing(other), fmt.Sprintf("status: {command: [sh, -c, 'echo >> %s'], timeout: 20s}", checks)))
	if err := os.WriteFile(filler, make([]byte, 8<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	awaitFile(t, checks, read(checks)+"\n\n")
	must(t, os.Remove(filler))
}

func TestContainerHomeIsNeverDeletedThroughAMount(t *testing.T) {
	t.Parallel()
	for name, retain := range map[string]time.Duration{"at once": 0, "after retention": time.Nanosecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, said := test.NewNullLogger()
			n, precious := startNode(t, Config{Retain: retain, Log: log}), t.TempDir()
			must(t, os.WriteFile(filepath.Join(precious, "file"), []byte("kept"), 0o644))
			text := oci.pod(t, "cp inside/file copy; "+idle, fmt.Sprintf("    mounts: [{source: %s, target: %s}]", precious, n.home("inside")))
			n.run(text)
			awaitFile(t, n.home("copy"), "kept")
			unmount := mountOnHost(t, precious, n.home("a", "disk"), "", syscall.MS_BIND, "")
			n.Remove(testPod)
			testrig.Eventually(t, "a refusal", func() bool {
				return slices.ContainsFunc(said.AllEntries(), func(e *logrus.Entry) bool { return strings.Contains(fmt.Sprint(e.Data), "unmount that") })
			})
			n.run(text)
			unmount()
			n.remove()
			testrig.Eventually(t, "the home to go", func() bool { return len(n.list("pods")) == 0 })
			if read(filepath.Join(precious, "file")) != "kept" {
				t.Error("the mounted folder was emptied")
			}
		})
	}
}
