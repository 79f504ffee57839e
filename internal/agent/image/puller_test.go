package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

const nobody = 65534

// TestMain makes a copy of the test that is called "puller" pull one image, and print its root.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "puller" {
		os.Exit(m.Run())
	}
	syscall.Umask(0o077)
	s := New(Config{Dir: "store", MaxBytes: 64 << 20})
	image, err := s.Pull(context.Background(), os.Args[1])
	if err == nil {
		err = s.Prune(keeping())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println(image.Root)
}

// puller pulls in a process of its own, which can be killed, be another user, and have
// its own logins and authorities. It then prunes all other images.
type puller struct {
	t    *testing.T
	home string
	user *syscall.Credential
}

// asEachUser runs a test as the caller and, if that is root, as an unprivileged user too.
func asEachUser(t *testing.T, test func(t *testing.T, p puller)) {
	t.Run("as the caller", func(t *testing.T) { test(t, newPuller(t, nil)) })
	if os.Geteuid() == 0 {
		t.Run("unprivileged", func(t *testing.T) { test(t, newPuller(t, &syscall.Credential{Uid: nobody, Gid: nobody})) })
	}
}

func newPuller(t *testing.T, user *syscall.Credential) puller {
	p := puller{t: t, home: t.TempDir(), user: user}
	must(t, os.Chmod(filepath.Dir(p.home), 0o755))
	must(t, os.Chmod(p.home, 0o777))
	self, err := os.Executable()
	must(t, err)
	// A file that this process wrote could still be open in another test's fork.
	must(t, exec.Command("install", "-m", "755", self, filepath.Join(p.home, "puller")).Run())
	return p
}

func (p puller) isRoot() bool { return p.user == nil && os.Geteuid() == 0 }

func (p puller) start(reference string) *testrig.Process {
	cmd := exec.Command("./puller", reference)
	cmd.Dir, cmd.SysProcAttr = p.home, &syscall.SysProcAttr{Credential: p.user}
	cmd.Env = []string{"DOCKER_CONFIG=" + p.home, "SSL_CERT_FILE=" + filepath.Join(p.home, "ca.pem")}
	return testrig.StartProcess(p.t, cmd)
}

func (p puller) try(reference string) (output string, ok bool) {
	process := p.start(reference)
	ok = process.Wait() == 0
	return strings.TrimSpace(process.Output()), ok
}

func (p puller) pull(reference string) Image {
	p.t.Helper()
	output, ok := p.try(reference)
	if !ok {
		p.t.Fatal(output)
	}
	return Image{Root: filepath.Join(p.home, output)}
}

func keeping(images ...Image) func() ([]Digest, error) {
	return func() (digests []Digest, _ error) {
		for _, image := range images {
			digests = append(digests, image.Digest)
		}
		return digests, nil
	}
}

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}
