package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func wantStored(t *testing.T, dir string, images, layers int) {
	t.Helper()
	for name, want := range map[string]int{imagesName: images, layersName: layers, trashName: 0} {
		if got, err := os.ReadDir(filepath.Join(dir, name)); len(got) != want {
			t.Errorf("%s has %v (%v), want %d", name, got, err, want)
		}
	}
}

// holdLayer has a registry send half of a layer, and the rest once resume is called.
func holdLayer(t *testing.T, r *testrig.Registry, dir string, layer []byte) (await, resume func()) {
	sum, resumed := fmt.Sprintf("%x", sha256.Sum256(layer)), make(chan struct{})
	r.Set(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if !strings.HasSuffix(request.URL.Path, sum) {
			next.ServeHTTP(w, request)
			return
		}
		_, _ = w.Write(layer[:len(layer)/2])
		w.(http.Flusher).Flush()
		select {
		case <-resumed:
			_, _ = w.Write(layer[len(layer)/2:])
		case <-request.Context().Done():
		}
	})
	return func() {
		testrig.Eventually(t, "half of the layer", func() bool {
			info, err := os.Stat(filepath.Join(dir, layersName, sum+partialSuffix))
			return err == nil && info.Size() > 0
		})
	}, func() { close(resumed) }
}

func TestPruneKeepsWhatIsListedOrNotReleased(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	must(t, s.Prune(keeping()))
	var images []Image
	for _, version := range []string{"kept", "held", "over"} {
		images = append(images, pull(t, s, r.Push("app:"+version, imageOf(t, files{"base": ""}, files{"app": version})).Tagged))
	}
	kept, held, over := images[0], images[1], images[2]
	kept.Release()
	over.Release()
	twice := pull(t, s, r.Host+"/app:held")
	twice.Release()
	twice.Release()

	unsure := errors.New("unsure")
	if err := s.Prune(func() ([]Digest, error) { return nil, unsure }); !errors.Is(err, unsure) {
		t.Errorf("got %v", err)
	}
	wantStored(t, s.cfg.Dir, 3, 4)
	must(t, s.Prune(keeping(kept)))
	wantStored(t, s.cfg.Dir, 2, 3)
	wantFiles(t, held, files{"base": "", "app": "held"})
	held.Release()
	must(t, s.Prune(keeping(kept, over)))
	wantStored(t, s.cfg.Dir, 1, 2)
	wantFiles(t, kept, files{"base": "", "app": "kept"})
}

func TestPullsOfOneImageShareADownloadThatPruneSpares(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	built := imageOf(t, files{"base": ""}, files{"app": "1"})
	pushed := r.Push("app:v1", built)
	await, resume := holdLayer(t, r, s.cfg.Dir, built.Layers[1])
	var pulls errgroup.Group
	for _, reference := range []string{pushed.Tagged, pushed.Tagged, pushed.Pinned, pushed.Pinned} {
		pulls.Go(func() error { _, err := s.Pull(t.Context(), reference); return err })
	}
	await()
	must(t, s.Prune(keeping()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Pull(ended, pushed.Pinned); !errors.Is(err, context.Canceled) {
		t.Errorf("a pull that was called off gave %v", err)
	}
	resume()
	must(t, pulls.Wait())
	if got := downloads(r); got != 3 {
		t.Errorf("%d downloads, want the config and two layers", got)
	}
	wantFiles(t, pull(t, s, pushed.Pinned), files{"base": "", "app": "1"})
}

func TestPruneNeverTakesAnImageFromAPod(t *testing.T) {
	t.Parallel()
	r, s := testrig.StartRegistry(t), newStore(t)
	var versions []testrig.Pushed
	for i := range 3 {
		versions = append(versions, r.Push(fmt.Sprint("app:", i), imageOf(t, files{"base": ""}, files{"app": fmt.Sprint(i)})))
	}
	var (
		recorded sync.Map
		pods     errgroup.Group
	)
	keep := func() (digests []Digest, _ error) {
		for _, digest := range recorded.Range {
			digests = append(digests, digest.(Digest))
		}
		return digests, nil
	}
	for pod := range 3 {
		pods.Go(func() error {
			for round := range 10 {
				image, err := s.Pull(t.Context(), versions[(pod+round)%len(versions)].Pinned)
				if err = errors.Join(err, s.Prune(keep)); err != nil {
					return err
				}
				recorded.Store(pod, image.Digest)
				image.Release()
				if err := errors.Join(s.Prune(keep), syscall.Access(filepath.Join(image.Root, "app"), 0)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, pods.Wait())
}

func TestAKilledPullIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	r, p := testrig.StartRegistry(t), newPuller(t, nil)
	built, dir := imageOf(t, files{"base": ""}, files{"app": "1"}), filepath.Join(p.home, "store")
	pushed := r.Push("app:v1", built)
	await, _ := holdLayer(t, r, dir, built.Layers[1])
	killed := p.start(pushed.Pinned)
	await()
	killed.Signal(syscall.SIGKILL)
	killed.Wait()
	s := New(Config{Dir: dir})
	if _, err := s.Get(Digest(pushed.Digest)); !errors.Is(err, ErrAbsent) {
		t.Errorf("half an image gave %v", err)
	}
	// These are what a kill leaves at the later steps.
	for _, left := range []string{s.imagePath(Digest(pushed.Digest)) + partialSuffix, filepath.Join(dir, imagesName, "other"+partialSuffix), filepath.Join(dir, trashName, "old")} {
		must(t, os.MkdirAll(filepath.Join(left, rootName), 0o755))
		must(t, os.WriteFile(filepath.Join(left, rootName, "stale"), nil, 0o600))
	}

	r.Set(nil)
	before := downloads(r)
	image := p.pull(pushed.Pinned)
	wantFiles(t, image, files{"base": "", "app": "1"})
	wantStored(t, dir, 1, 2)
	if got := downloads(r) - before; got != 2 {
		t.Errorf("%d downloads, want the config and the unfinished layer", got)
	}

	must(t, os.RemoveAll(image.Root))
	wantFiles(t, p.pull(pushed.Pinned), files{"base": "", "app": "1"})
}
