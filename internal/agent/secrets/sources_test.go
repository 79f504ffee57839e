package secrets

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inFile(t *testing.T, name, value string) manifest.Secret {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(value), 0o600))
	return manifest.Secret{Name: name, Source: manifest.FromFile, Path: path}
}

func wantValue(t *testing.T, s Sources, secret manifest.Secret, want string) {
	t.Helper()
	values, err := s.Read(t.Context(), []manifest.Secret{secret})
	if got := string(values[secret.Name]); err != nil || got != want {
		t.Errorf("%+v is %.99q, %v; want %.99q", secret, got, err, want)
	}
}

func wantFault(t *testing.T, s Sources, secret manifest.Secret, why string) {
	t.Helper()
	_, err := s.Read(t.Context(), []manifest.Secret{secret})
	if err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "the secret "+secret.Name) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%+v gives %v; want one line with its name and %q", secret, err, why)
	}
}

func TestAFileIsReadByteForByteWithinTheLimit(t *testing.T) {
	for _, value := range []string{"a\x00\xff\n", strings.Repeat("x", maxValueBytes)} {
		wantValue(t, Sources{}, inFile(t, "key", value), value)
	}
	wantFault(t, Sources{}, inFile(t, "key", strings.Repeat("x", maxValueBytes+1)), "over the limit of 64")
	secret := inFile(t, "key", "")
	wantFault(t, Sources{}, secret, "it is empty")
	must(t, os.Remove(secret.Path))
	wantFault(t, Sources{}, secret, "no such file")
	must(t, syscall.Mkfifo(secret.Path, 0o600))
	wantFault(t, Sources{}, secret, "not a regular file")
}

func TestAConsulKeyIsReadWhole(t *testing.T) {
	server := testrig.StartConsul(t)
	client, err := consul.New(consul.Config{Address: server.Addr})
	must(t, err)
	defer client.Close()
	server.Put("secrets/a b?c", "value\n")
	sources, secret := Sources{Consul: client}, manifest.Secret{Name: "key", Source: manifest.FromConsul, Path: "secrets/a b?c"}
	wantValue(t, sources, secret, "value\n")
	server.Delete(secret.Path)
	wantFault(t, sources, secret, "no such key")
	server.Kill()
	wantFault(t, sources, secret, "cannot reach Consul")
}

func TestNoServerIsGuessedWithoutAnAddress(t *testing.T) {
	t.Setenv("VAULT_ADDR", "")
	if _, err := NewVault("").signIn(); err == nil || !strings.Contains(err.Error(), "VAULT_ADDR is not set") {
		t.Errorf("the error is %v", err)
	}
}

func TestTextLosesOneLineEnding(t *testing.T) {
	for value, want := range map[string]string{"a": "a", "a\n": "a", "a\r\n": "a", "a\n\n": "a\n", " a \r": " a \r", "a\nb\n": "a\nb"} {
		if got := (Values{"key": []byte(value)}).Text("key"); got != want {
			t.Errorf("%q gives %q, want %q", value, got, want)
		}
	}
}

func TestEachSecretIsWatchedAtItsOwnPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fast, slow, never := inFile(t, "fast", "1"), inFile(t, "slow", "1"), inFile(t, "never", "2")
		fast.Refresh, slow.Refresh = time.Minute, time.Hour
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		latest := make(chan string, 1)
		go Sources{}.Watch(ctx, []manifest.Secret{fast, slow, never}, Values{"never": []byte("1")}, func(v Values, err error) {
			seen := v.Text("fast") + v.Text("slow") + v.Text("never")
			if err != nil {
				seen = "fault"
			}
			select {
			case <-latest:
			default:
			}
			latest <- seen
		})
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			if got := <-latest; got != want {
				t.Fatalf("after %s more it has %s, want %s", d, got, want)
			}
		}
		after(0, "111")
		must(t, os.WriteFile(fast.Path, []byte("2"), 0o600))
		must(t, os.Remove(slow.Path))
		after(2*time.Minute, "211")
		after(2*time.Hour, "fault")
		must(t, os.WriteFile(slow.Path, []byte("2"), 0o600))
		after(2*retryWithin, "221")
	})
}
