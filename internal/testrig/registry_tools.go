package testrig

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// The one login of a private DockerRegistry.
const (
	RegistryUser     = "puller"
	RegistryPassword = "open-sesame"
	// registryPasswordHash is from bcrypt, the only kind that the registry reads.
	registryPasswordHash = "$2a$04$tldsVH2eQlP/reUtt49mjOmXqimpr7O91IYbHRLKhqMFobE9ty1Ga"
)

// DockerRegistry is the docker-registry that is on PATH, running on loopback.
type DockerRegistry struct {
	*Process
	// Host starts the names of its images.
	Host string
	// CAFile is a private registry's certificate authority.
	CAFile string
}

// StartDockerRegistry runs a registry with plain HTTP and no login, until the test ends.
func StartDockerRegistry(t testing.TB) *DockerRegistry {
	t.Helper()
	return startDockerRegistry(t)
}

// StartPrivateDockerRegistry runs a registry with TLS from its own authority, which demands a login.
func StartPrivateDockerRegistry(t testing.TB) *DockerRegistry {
	t.Helper()
	ca := issue(t, "ca", nil, x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	server := issue(t, "server", ca, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}})
	passwords := filepath.Join(t.TempDir(), "htpasswd")
	check(t, os.WriteFile(passwords, []byte(RegistryUser+":"+registryPasswordHash+"\n"), 0o600))
	r := startDockerRegistry(t, "REGISTRY_HTTP_TLS_CERTIFICATE="+server.certFile, "REGISTRY_HTTP_TLS_KEY="+server.keyFile,
		"REGISTRY_AUTH=htpasswd", "REGISTRY_AUTH_HTPASSWD_REALM=test", "REGISTRY_AUTH_HTPASSWD_PATH="+passwords)
	r.CAFile = ca.certFile
	return r
}

func startDockerRegistry(t testing.TB, env ...string) *DockerRegistry {
	t.Helper()
	port, reservation, err := localconsul.ReservePort()
	check(t, err)
	t.Cleanup(func() { _ = reservation.Close() })
	r, dir := &DockerRegistry{Host: fmt.Sprint("127.0.0.1:", port)}, t.TempDir()
	config := filepath.Join(dir, "config.yml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", dir, r.Host), 0o600))
	server := exec.Command("docker-registry", "serve", config)
	server.Env = append([]string{"HOME=" + dir}, env...)
	r.Process = StartProcess(t, server)
	r.WaitForOutput("listening on")
	return r
}

// DockerConfig returns the text of a config.json with one login.
func DockerConfig(host, user, password string) []byte {
	return fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

// Push has skopeo copy an image from a Layout, under a name such as "app:v1". The flags are skopeo's.
func (r *DockerRegistry) Push(tagged, from string, flags ...string) Pushed {
	r.t.Helper()
	dir := r.t.TempDir()
	digestFile := filepath.Join(dir, "digest")
	args := append([]string{
		"--insecure-policy", "copy", "--all", "--digestfile", digestFile, "--dest-tls-verify=false",
		"--dest-creds", RegistryUser + ":" + RegistryPassword,
	}, flags...)
	runTool(r.t, "skopeo", append(args, "oci:"+from, "docker://"+r.Host+"/"+tagged)...)
	digest, err := os.ReadFile(digestFile)
	check(r.t, err)
	return pushed(r.Host+"/"+tagged, strings.TrimSpace(string(digest)))
}

// Layout is a folder of images that the umoci on PATH builds.
type Layout struct {
	t   testing.TB
	dir string
}

// NewLayout returns an empty layout.
func NewLayout(t testing.TB) *Layout {
	t.Helper()
	l := &Layout{t: t, dir: filepath.Join(t.TempDir(), "layout")}
	runTool(t, "umoci", "init", "--layout", l.dir)
	return l
}

// New starts an empty image, and returns the name that the other calls take.
// The flags, such as --config.cmd=/bin/sh, are those of umoci config.
func (l *Layout) New(tag string, flags ...string) string {
	l.t.Helper()
	image := l.dir + ":" + tag
	runTool(l.t, "umoci", "new", "--image", image)
	runTool(l.t, "umoci", append([]string{"config", "--image", image}, flags...)...)
	return image
}

// Add gives an image a layer, with whatever change does to its files.
func (l *Layout) Add(image string, change func(root string)) {
	l.t.Helper()
	bundle := filepath.Join(l.t.TempDir(), "bundle")
	runTool(l.t, "umoci", "unpack", fmt.Sprint("--rootless=", os.Geteuid() != 0), "--image", image, bundle)
	change(filepath.Join(bundle, "rootfs"))
	runTool(l.t, "umoci", "repack", "--image", image, bundle)
}

// AddBusybox gives an image a layer with the static busybox on PATH, and its commands in /bin.
func (l *Layout) AddBusybox(image string) {
	l.t.Helper()
	path, err := exec.LookPath("busybox")
	check(l.t, err)
	program, err := os.ReadFile(path)
	check(l.t, err)
	l.Add(image, func(root string) {
		bin := filepath.Join(root, "bin")
		check(l.t, os.Mkdir(bin, 0o755))
		check(l.t, os.WriteFile(filepath.Join(bin, "busybox"), program, 0o755))
		for command := range strings.FieldsSeq(runTool(l.t, path, "--list")) {
			if command != "busybox" {
				check(l.t, os.Symlink("busybox", filepath.Join(bin, command)))
			}
		}
	})
}

// Index joins all the layout's images into a multi-platform one, which umoci cannot do.
// The tag of each must be its architecture.
func (l *Layout) Index() string {
	l.t.Helper()
	const tagKey, indexType = "org.opencontainers.image.ref.name", "application/vnd.oci.image.index.v1+json"
	type entry struct {
		MediaType   string            `json:"mediaType"`
		Digest      string            `json:"digest"`
		Size        int               `json:"size"`
		Annotations map[string]string `json:"annotations,omitempty"`
		Platform    map[string]string `json:"platform,omitempty"`
	}
	var index struct {
		SchemaVersion int     `json:"schemaVersion"`
		MediaType     string  `json:"mediaType"`
		Manifests     []entry `json:"manifests"`
	}
	top := filepath.Join(l.dir, "index.json")
	text, err := os.ReadFile(top)
	check(l.t, err)
	check(l.t, json.Unmarshal(text, &index))
	index.MediaType = indexType
	for i := range index.Manifests {
		e := &index.Manifests[i]
		e.Platform, e.Annotations = map[string]string{"os": "linux", "architecture": e.Annotations[tagKey]}, nil
	}
	text, err = json.Marshal(index)
	check(l.t, err)
	sum := fmt.Sprintf("%x", sha256.Sum256(text))
	check(l.t, os.WriteFile(filepath.Join(l.dir, "blobs", "sha256", sum), text, 0o600))
	index.Manifests = []entry{{MediaType: indexType, Digest: "sha256:" + sum, Size: len(text), Annotations: map[string]string{tagKey: "all"}}}
	text, err = json.Marshal(index)
	check(l.t, err)
	check(l.t, os.WriteFile(top, text, 0o600))
	return l.dir + ":all"
}

func runTool(t testing.TB, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}
