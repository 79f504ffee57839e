package proc

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCheckSizeAgreesWithTheKernel(t *testing.T) {
	longest := "A=" + strings.Repeat("x", pagesPerString*os.Getpagesize()-len("A=\x00"))
	for name, c := range map[string]struct {
		args, env []string
		starts    bool
	}{
		"the longest entry":     {env: []string{longest}, starts: true},
		"a longer entry":        {env: []string{longest + "x"}},
		"a longer argument":     {args: []string{longest + "x"}},
		"a NUL":                 {args: []string{"a\x00b"}},
		"too many long entries": {env: slices.Repeat([]string{longest}, 50)},
	} {
		command := Command{Args: append([]string{"/bin/true"}, c.args...), Env: c.env, Dir: "/"}
		id, startErr := Start(command, nil, admit)
		if err := id.Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
		id.Reap()
		if err := command.CheckSize(); (err == nil) != c.starts || (startErr == nil) != c.starts {
			t.Errorf("%s: the check says %v, and the kernel %v", name, err, startErr)
		}
	}
}
