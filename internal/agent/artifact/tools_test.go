//go:build archivers

package artifact

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

const makeTree = `
umask 022; mkdir tree; cd tree
mkdir -p bin private sealed/inner empty
echo run > bin/app; chmod 755 bin/app; ln bin/app bin/same; ln -s bin/app link; ln -s /absent dangling
echo key > private/key; chmod 600 private/key; chmod 700 private
echo text > sealed/inner/file; chmod 444 sealed/inner/file; chmod 555 sealed/inner sealed
echo long > "$(printf 'n%.0s' $(seq 200))"; echo odd > 'é \ "x'
truncate -s 1M sparse; echo end >> sparse
`

// Each archive must install as its own maker unpacks it.
func TestArchivers(t *testing.T) {
	const gnu, bsd, unzip = "tar xpf ../a", "bsdtar xpf ../a", "unzip -qo ../a"
	for _, c := range []struct {
		pack, unpack string
		strip        int
	}{
		{"find . | tar czf ../a -T -", gnu, 0},
		{"find . -depth | tar czf ../a --no-recursion -T -", gnu, 0},
		{"mkfifo pipe; tar cJf ../a .", gnu, 0},
		{"tar c . | xz -T2 --block-size=100k --check=sha256 > ../a", gnu, 0},
		{"tar c . | xz --lzma2=preset=0,dict=64MiB --check=none > ../a", gnu, 0},
		{"tar cjf ../a .", gnu, 0},
		{"tar --zstd -cf ../a .", gnu, 0},
		{"tar c . | zstd --long > ../a", gnu, 0},
		{"tar c . | pzstd -q > ../a", "tar --zstd -xpf ../a", 0},
		{"tar cSf ../a .", gnu, 0},
		{"tar cSf ../a --format=posix --pax-option=comment=x .", gnu, 0},
		{"tar cf ../a --format=v7 bin private", gnu, 0},
		{"tar cf ../a --format=oldgnu -V label .", gnu, 0},
		{"tar cf ../a -g ../snapshot .", gnu, 0},
		{"tar cf ../a .; rm bin/app; echo new > bin/app; tar rf ../a bin/app", gnu, 0},
		{`tar cPf ../a --transform 's,^,/,S' bin link`, gnu, 0},
		{"tar czf ../a -C .. tree", gnu + " --strip-components 1", 1},
		{"tar czf ../a -C .. ./tree", gnu + " --strip-components 1", 1},
		{"bsdtar czf - . > ../a", bsd, 0},
		{"bsdtar czf - . | cat > ../a", bsd, 0},
		{"bsdtar cjf - . | cat > ../a", bsd, 0},
		{"bsdtar cJf - . | cat > ../a", bsd, 0},
		{"bsdtar --zstd -cf ../a .", bsd, 0},
		{"bsdtar cf ../a --format=pax .", bsd, 0},
		{"bsdtar cf - --format=zip bin private sealed link | cat > ../a", bsd, 0},
		{"zip -qry ../a.zip .; mv ../a.zip ../a", unzip, 0},
		{"zip -qryD -fz ../a.zip .; mv ../a.zip ../a", unzip, 0},
		{"zip -qry -Z bzip2 ../a.zip .; mv ../a.zip ../a", unzip, 0},
		{"zip -qr - bin private sealed | cat > ../a", unzip, 0},
	} {
		t.Run(c.pack, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			t.Cleanup(func() { must(t, folder.Remove(dir)) })
			script := exec.Command("sh", "-ec", makeTree+c.pack+"; mkdir ../want; cd ../want; "+c.unpack)
			script.Dir, script.Env = dir, append(script.Environ(), "LC_ALL=C.UTF-8")
			if output, err := script.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			got, location := filepath.Join(dir, "got"), url.URL{Scheme: "file", Path: filepath.Join(dir, "a")}
			must(t, Install(t.Context(), Source{Location: location.String(), Strip: c.strip, MaxBytes: 16 << 20}, got))
			wantTree(t, got, listTree(t, filepath.Join(dir, "want"))...)
		})
	}
}
