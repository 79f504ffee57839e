//go:build containers

package image

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func adding(t *testing.T, added files) func(root string) {
	return func(root string) {
		for name, content := range added {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
			must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
		}
	}
}

func TestContainerImagesFromUmociInEachFormat(t *testing.T) {
	t.Parallel()
	layout := testrig.NewLayout(t)
	built := layout.New("v1", "--config.entrypoint=/bin/cat")
	layout.AddBusybox(built)
	layout.Add(built, adding(t, files{"data/kept": "1", "data/gone": "x", "data/old/file": "x"}))
	layout.Add(built, func(root string) {
		must(t, os.Remove(filepath.Join(root, "data/gone")))
		must(t, os.RemoveAll(filepath.Join(root, "data/old")))
		must(t, os.Link(filepath.Join(root, "data/kept"), filepath.Join(root, "data/twin")))
	})
	for format, c := range map[string]struct {
		flags []string
		magic string
	}{
		"gzip":   {nil, "\x1f\x8b"},
		"docker": {[]string{"--format=v2s2"}, "\x1f\x8b"},
		"zstd":   {[]string{"--dest-compress-format=zstd"}, "\x28\xb5\x2f\xfd"},
	} {
		t.Run(format, func(t *testing.T) {
			// skopeo would reuse the layers that a registry has, however they are compressed.
			pushed := testrig.StartDockerRegistry(t).Push("app:v1", built, c.flags...)
			asEachUser(t, func(t *testing.T, p puller) {
				image := p.pull(pushed.Pinned)
				wantFiles(t, Image{Root: filepath.Join(image.Root, "data")}, files{"kept": "1", "twin": "1"})
				if said, err := exec.Command(filepath.Join(image.Root, "bin/echo"), "hello").Output(); string(said) != "hello\n" {
					t.Errorf("the image's echo said %q, %v", said, err)
				}
				layers := contents(t, filepath.Join(p.home, "store", layersName))
				for name, layer := range layers {
					if !strings.HasPrefix(layer, c.magic) || len(layers) != 3 {
						t.Errorf("layer %s, of %d, starts with %.4q", name, len(layers), layer)
					}
				}
			})
		})
	}
}

func TestContainerImageFromAnIndexThatSkopeoPushed(t *testing.T) {
	t.Parallel()
	layout := testrig.NewLayout(t)
	for _, arch := range []string{"mips", runtime.GOARCH, "s390x"} {
		layout.Add(layout.New(arch, "--architecture="+arch), adding(t, files{"arch": arch}))
	}
	pushed := testrig.StartDockerRegistry(t).Push("app:v1", layout.Index())
	asEachUser(t, func(t *testing.T, p puller) {
		image := p.pull(pushed.Tagged)
		wantFiles(t, image, files{"arch": runtime.GOARCH})
		wantText(t, image.Root, Digest(pushed.Digest).Hex())
		output, _ := p.try(pushed.Tagged + ".1")
		wantText(t, output, "app:v1.1: the registry has no such image")
	})
}

func TestContainerImageBehindTLSAndALogin(t *testing.T) {
	t.Parallel()
	r, layout := testrig.StartPrivateDockerRegistry(t), testrig.NewLayout(t)
	built := layout.New("v1")
	layout.Add(built, adding(t, files{"private": "yes"}))
	pushed := r.Push("team/app:v1", built)
	ca, err := os.ReadFile(r.CAFile)
	must(t, err)
	asEachUser(t, func(t *testing.T, p puller) {
		give := func(name string, content []byte) { must(t, os.WriteFile(filepath.Join(p.home, name), content, 0o644)) }
		refused := func(want string) {
			t.Helper()
			output, _ := p.try(pushed.Tagged)
			wantText(t, output, want)
			if strings.Contains(output, "sesame") {
				t.Errorf("%q shows a password", output)
			}
		}
		refused("unknown authority")
		give("ca.pem", ca)
		refused("refused access with 401")
		give("config.json", testrig.DockerConfig(r.Host, testrig.RegistryUser, "shut-sesame"))
		refused("refused access with 401")
		give("config.json", []byte(`{"auths": sesame}`))
		refused("config.json is malformed")
		login := testrig.DockerConfig(r.Host, testrig.RegistryUser, testrig.RegistryPassword)
		give("config.json", append([]byte("\ufeff"), bytes.ReplaceAll(login, []byte(" "), []byte("\r\n"))...))
		wantFiles(t, p.pull(pushed.Tagged), files{"private": "yes"})
	})
}

// This is under the tag because it mounts, in a user namespace.
func TestContainerImageOnAFullDisk(t *testing.T) {
	t.Parallel()
	r, p := testrig.StartRegistry(t), newPuller(t, nil)
	program, err := os.ReadFile(filepath.Join(p.home, "puller"))
	must(t, err)
	must(t, os.Mkdir(filepath.Join(p.home, "store"), 0o700))
	for step, content := range map[string]string{"download": string(program[:2<<20]), "unpack": strings.Repeat("x", 2<<20)} {
		cmd := exec.Command("sh", "-c", `mount -t tmpfs -o size=256k none store && ./puller "$0"; find store -mindepth 2`, r.Push("app:"+step, imageOf(t, files{"big": content})).Tagged)
		cmd.Dir = p.home
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		output, err := cmd.CombinedOutput()
		must(t, err)
		if !strings.HasSuffix(string(output), "app:"+step+": the disk is full; make room in store\n") {
			t.Errorf("a full disk in the %s gave:\n%s", step, output)
		}
	}
}
