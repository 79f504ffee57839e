package testrig

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image describes a container image for Linux.
type Image struct {
	// Layers are tar archives, such as Layer returns, from the bottom up.
	Layers [][]byte
	Config v1.Config
	// Arch is the host's by default.
	Arch string
}

// Entry is a member of a layer.
type Entry struct {
	tar.Header
	Content string
}

// Layer returns a layer with these contents by path, all of mode 755 and root's. A path
// that ends in a slash is a folder, and a content such as "-> busybox" makes a link.
func Layer(t testing.TB, files map[string]string) []byte {
	t.Helper()
	var entries []Entry
	for _, path := range slices.Sorted(maps.Keys(files)) {
		entry := Entry{Header: tar.Header{Name: path, Mode: 0o755}, Content: files[path]}
		if target, isLink := strings.CutPrefix(entry.Content, "-> "); isLink {
			entry.Typeflag, entry.Linkname, entry.Content = tar.TypeSymlink, target, ""
		}
		entries = append(entries, entry)
	}
	return LayerOf(t, entries...)
}

// LayerOf returns a layer with exactly these entries, compressed with gzip.
func LayerOf(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var layer bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&layer, gzip.BestSpeed)
	check(t, err)
	archive := tar.NewWriter(zipped)
	for _, entry := range entries {
		entry.Size = int64(len(entry.Content))
		check(t, archive.WriteHeader(&entry.Header))
		_, err := archive.Write([]byte(entry.Content))
		check(t, err)
	}
	check(t, archive.Close())
	check(t, zipped.Close())
	return layer.Bytes()
}

func (i Image) platform() *v1.Platform {
	return &v1.Platform{OS: "linux", Architecture: cmp.Or(i.Arch, runtime.GOARCH)}
}

func (i Image) build(t testing.TB) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: i.platform().Architecture, Config: i.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	check(t, err)
	for _, layer := range i.Layers {
		image, err = mutate.AppendLayers(image, static.NewLayer(layer, types.DockerLayer))
		check(t, err)
	}
	return image
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
