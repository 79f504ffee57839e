package logtail

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestFollowingOutlastsADeletedFolder(t *testing.T) {
	root := t.TempDir()
	state, log := filepath.Join(root, "state", "web.json"), filepath.Join(root, "logs", "web", "main.log")
	write := func(path, text string) error {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	if err := errors.Join(write(state, "{}"), write(log, "before\n")); err != nil {
		t.Fatal(err)
	}
	steps := []func() error{
		func() error { return os.RemoveAll(filepath.Dir(log)) },
		func() error { return write(log, "after\n") },
		func() error { return errors.Join(os.RemoveAll(filepath.Dir(log)), os.Remove(state)) },
		func() error { return nil },
	}
	var got string
	err := Pod{Root: root, ID: "web", Lines: All, Follow: true}.Read(t.Context(), func(_ string, line []byte) { got += string(line) }, func() error {
		step := steps[0]
		steps = steps[1:]
		return step()
	})
	if !errors.Is(err, ErrRemoved) || got != "before\nafter\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
