//go:build release

package integration

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func runIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

// wantWorkingDemo runs `dsfarm dev` in an empty folder, with consul on PATH.
func wantWorkingDemo(t *testing.T, binary string) {
	t.Helper()
	tools := t.TempDir()
	if err := os.Symlink(testrig.ConsulBinary(t), filepath.Join(tools, "consul")); err != nil {
		t.Fatal(err)
	}
	d := &demo{t: t, tmp: t.TempDir()}
	cmd := exec.Command(binary, "dev", "--consul-port", "0", "--listen", "127.0.0.1:0")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + tools + ":/usr/bin:/bin", "TMPDIR=" + d.tmp}
	d.Process = testrig.StartProcess(t, cmd)
	defer func() {
		d.Signal(syscall.SIGINT)
		if code := d.Wait(); code != 0 {
			t.Errorf("Ctrl-C gave exit code %d", code)
		}
		d.wantNothingLeft()
	}()
	d.WaitForOutput("Nodes ")
	p := &farm{t: t, url: regexp.MustCompile(`Farm +(http://\S+)`).FindStringSubmatch(d.Output())[1]}
	p.waitPage("/api/v1/daemon_sets/monitor", http.StatusOK, `"available":5`)
	p.waitPage("/api/v1/replication_controllers/shop", http.StatusOK, `"available":2`)
	p.waitPage("/", http.StatusOK, "ds/logs")
	p.waitPage("/assets/style.css", http.StatusOK, "color-scheme")
}

func TestReleaseArchivesRunOutsideTheCheckout(t *testing.T) {
	dist, unpacked := t.TempDir(), t.TempDir()
	runIn(t, testrig.Root(t), "make", "dist", "DIST="+dist, "VERSION=v9.9.9")
	sums := readShipped(t, filepath.Join(dist, "SHA256SUMS"))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "dsfarm_v9.9.9_linux_" + arch
		archive := filepath.Join(dist, name+".tar.gz")
		wantText(t, sums, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(readShipped(t, archive))), name))
		wantText(t, runIn(t, unpacked, "tar", "-xvzf", archive),
			"/LICENSE", "/README.md", "/docs/install.md", "/examples/logs.yaml", "/deploy/systemd/dsfarm-agent.service", "/deploy/spec.schema.json")
		program, err := elf.Open(filepath.Join(unpacked, name, "dsfarm"))
		if err != nil {
			t.Fatal(err)
		}
		if program.Machine != machine || program.Section(".interp") != nil {
			t.Errorf("%s is for %v, or is not static", name, program.Machine)
		}
		_ = program.Close()
	}
	binary := filepath.Join(unpacked, "dsfarm_v9.9.9_linux_"+runtime.GOARCH, "dsfarm")
	wantText(t, runIn(t, unpacked, binary, "version"), "v9.9.9")
	wantWorkingDemo(t, binary)
}

// This tests the last commit, and not the working tree.
func TestReleaseInstallsFromAFreshClone(t *testing.T) {
	clone, prefix, staging := t.TempDir(), t.TempDir(), t.TempDir()
	runIn(t, clone, "git", "clone", "--quiet", "file://"+testrig.Root(t), ".")
	runIn(t, clone, "make", "install", "PREFIX="+prefix)
	runIn(t, clone, "make", "install", "PREFIX=/usr", "DESTDIR="+staging)
	if changed := runIn(t, clone, "git", "status", "--porcelain"); changed != "" {
		t.Errorf("the build changed the clone:\n%s", changed)
	}
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	wantText(t, readShipped(t, filepath.Join(staging, "usr/lib/systemd/system/dsfarm-farm.service")), "\nExecStart=/usr/bin/dsfarm farm")
	globShipped(t, filepath.Join(staging, "usr/bin/dsfarm"))
	wantWorkingDemo(t, filepath.Join(prefix, "bin", "dsfarm"))

	// systemd-analyze only warns of a misspelt key. Before 254 it lacks DelegateSubgroup.
	units := globShipped(t, filepath.Join(prefix, "lib/systemd/system/*.service"))
	for line := range strings.Lines(runIn(t, prefix, append([]string{"systemd-analyze", "verify"}, units...)...)) {
		if strings.Contains(line, "dsfarm-") && !strings.Contains(line, "DelegateSubgroup") {
			t.Errorf("systemd-analyze says: %s", line)
		}
	}
}

func TestReleasePrometheusRulesFireWhenTheyShould(t *testing.T) {
	wantText(t, runIn(t, ".", "promtool", "check", "rules", "../deploy/prometheus/rules.yml"), "SUCCESS")
	wantText(t, runIn(t, ".", "promtool", "test", "rules", "testdata/prometheus-rules-test.yml"), "SUCCESS")
}
