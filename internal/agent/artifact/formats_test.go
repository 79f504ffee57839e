package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// listTree gives each entry's path and mode, and a file's text or a link's target.
func listTree(t *testing.T, dir string) (lines []string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		name, _ := filepath.Rel(dir, path)
		more, _ := os.Readlink(path)
		mode := info.Mode().String()
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			must(t, err)
			more = strings.Trim(string(content), "\x00")
		} else if more != "" {
			mode = "->"
		}
		lines = append(lines, strings.TrimSpace(name+" "+mode+" "+more))
		return nil
	}))
	return lines
}

func wantTree(t *testing.T, dir string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, listTree(t, dir)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func xzed(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w, err := xz.WriterConfig{DictCap: 4096}.NewWriter(&out)
	must(t, err)
	_, err = w.Write(data)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func zstded(t testing.TB, data []byte) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	return w.EncodeAll(data, nil)
}

type zipEntry struct {
	name    string
	mode    fs.FileMode
	content string
}

// zipped packs an entry with no mode as DOS would.
func zipped(t testing.TB, entries ...zipEntry) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		h := &zip.FileHeader{Name: e.name}
		if len(e.content) > 100 {
			h.Method = zip.Deflate
		}
		if e.mode != 0 {
			h.SetMode(e.mode)
		}
		f, err := w.CreateHeader(h)
		must(t, err)
		_, err = io.WriteString(f, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func TestCompressions(t *testing.T) {
	tarball := pack(t, file("BZh", 1), file("b", 1))
	for name, compress := range map[string]func(testing.TB, []byte) []byte{
		"plain": func(_ testing.TB, data []byte) []byte { return data }, "gzip": gzipped, "xz": xzed, "zstd": zstded,
	} {
		whole := compress(t, tarball)
		for variant, archive := range map[string][]byte{
			"whole":       whole,
			"two streams": slices.Concat(compress(t, tarball[:700]), compress(t, tarball[700:])),
			"short pad":   slices.Concat(whole, make([]byte, 4)),
			"long pad":    slices.Concat(whole, make([]byte, 10240)),
		} {
			t.Run(name+" "+variant, func(t *testing.T) {
				dir, err := unpackBesideVictim(t, archive, 0)
				must(t, err)
				wantTree(t, dir, ". drwxr-xr-x", "BZh -rwxr-xr-x", "b -rwxr-xr-x")
			})
		}
		if _, err := unpackBesideVictim(t, whole[:len(whole)*2/5], 0); err == nil {
			t.Errorf("%s: part of an archive was accepted", name)
		}
	}
}

func TestEntries(t *testing.T) {
	for name, c := range map[string]struct {
		archive []byte
		strip   int
		want    []string
	}{
		"repeated": {pack(t, dir("d", 0o755), file("d/f", 1), dir("d", 0o700), hardLink("d/f", "./d/f"), symlink("l", "d"), hardLink("l", "l")), 0,
			[]string{"d drwx------", "d/f -rwxr-xr-x", "l -> d"}},
		"read-only": {pack(t, dir("d", 0o555), dir("d/e", 0o500), tar.Header{Name: "d/e/f", Mode: 0o440}), 0,
			[]string{"d dr-xr-xr-x", "d/e dr-x------", "d/e/f -r--r-----"}},
		"folder last": {pack(t, file("d/f", 1), dir("d", 0o750)), 0, []string{"d drwxr-x---", "d/f -rwxr-xr-x"}},
		"replaced": {pack(t, file("a", 1), dir("a", 0o700), dir("b", 0o700), file("b", 1), symlink("c", ".."), dir("c", 0o700)), 0,
			[]string{"a drwx------", "b -rwxr-xr-x", "c drwx------"}},
		"absolute": {pack(t, file("/opt/a", 1), hardLink("/b", "/opt/a")), 0, []string{"b -rwxr-xr-x", "opt drwxr-xr-x", "opt/a -rwxr-xr-x"}},
		"special": {pack(t, tar.Header{Typeflag: tar.TypeFifo, Name: "pipe", Mode: 0o640}, tar.Header{Typeflag: tar.TypeChar, Name: "null"}), 0,
			[]string{"pipe prw-r-----"}},
		"stripped": {pack(t, dir("./", 0o700), file("./README", 1), file("./app/a", 1), hardLink("./app/b", "./app/a"), symlink("./app/c", "x/y")), 2,
			[]string{"a -rwxr-xr-x", "b -rwxr-xr-x", "c -> x/y"}},
		"zip": {zipped(t, zipEntry{"app/d/", fs.ModeDir | 0o500, ""}, zipEntry{"app/d/f", fs.ModeSetuid | 0o750, "text"}, zipEntry{"app/l", fs.ModeSymlink | 0o777, "d/f"}), 1,
			[]string{"d dr-x------", "d/f -rwxr-x--- text", "l -> d/f"}},
		"zip from DOS": {zipped(t, zipEntry{"d/", 0, ""}, zipEntry{`d\f`, 0, "text"}), 0, []string{"d drwxr-xr-x", "d/f -rw-r--r-- text"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := unpackBesideVictim(t, c.archive, c.strip)
			must(t, err)
			wantTree(t, dir, append([]string{". drwxr-xr-x"}, c.want...)...)
		})
	}
}

// withDictionary changes what the first block of an xz stream asks for.
func withDictionary(stream []byte, code byte) []byte {
	header := stream[12:24]
	header[4] = code
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	return stream
}

func TestRefusalsSayWhy(t *testing.T) {
	tarball, large := pack(t, file("a", 1)), pack(t, file("a", 2*testLimit))
	encrypted := zipped(t, zipEntry{"a", 0o644, "text"})
	encrypted[bytes.Index(encrypted, []byte("PK\x01\x02"))+8] |= zipEncrypted
	for name, c := range map[string]struct {
		archive []byte
		strip   int
		want    string
	}{
		"empty":           {nil, 0, "not a zip, nor a tar"},
		"a program":       {gzipped(t, bytes.Repeat([]byte("\x7fELF"), 200)), 0, "format: file"},
		"all stripped":    {tarball, 1, "no file is left after strip_components: 1"},
		"large xz":        {xzed(t, large), 0, "over the size limit"},
		"large zstd":      {zstded(t, large), 0, "over the size limit"},
		"large zip":       {zipped(t, zipEntry{"a", 0o644, strings.Repeat("a", testLimit)}), 0, "over the size limit"},
		"xz dictionary":   {withDictionary(xzed(t, tarball), 31), 0, "more than 128 MiB of memory"},
		"later xz stream": {append(xzed(t, tarball), withDictionary(xzed(t, tarball), 31)...), 0, "more than 128 MiB of memory"},
		"zstd window":     {[]byte("\x28\xb5\x2f\xfd\x00\x90\x01\x00\x00"), 0, "more than 128 MiB of memory"},
		"zip index":       {zipped(t, slices.Repeat([]zipEntry{{name: strings.Repeat("a", 60000)}}, 600)...), 0, "list of entries is over the limit"},
		"zip parent":      {zipped(t, zipEntry{"../victim", 0o644, "x"}), 0, "leaves the artifact's folder"},
		"zip by link":     {zipped(t, zipEntry{"up", fs.ModeSymlink | 0o777, ".."}, zipEntry{"up/victim", 0o644, "x"}), 0, `cannot unpack "up/victim"`},
		"zip checksum":    {bytes.Replace(zipped(t, zipEntry{"a", 0o644, "text"}), []byte("text"), []byte("next"), 1), 0, "checksum"},
		"zip password":    {encrypted, 0, "it is encrypted"},
	} {
		if _, err := unpackBesideVictim(t, c.archive, c.strip); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func FuzzFormats(f *testing.F) {
	tarball := pack(f, file("bin/a", 3), symlink("c", "../victim"), file("c", 1))
	for _, archive := range [][]byte{
		gzipped(f, tarball), xzed(f, tarball), zstded(f, tarball), []byte("BZh91AY&SY"),
		zipped(f, zipEntry{"d/", fs.ModeDir | 0o500, ""}, zipEntry{"up", fs.ModeSymlink | 0o777, ".."}, zipEntry{`up\victim`, 0, "x"}),
	} {
		f.Add(archive)
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		_, _ = unpackBesideVictim(t, archive, 0) // Any error is fine.
	})
}
