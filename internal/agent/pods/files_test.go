package pods

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// listTree describes each file and folder below dir.
func listTree(t *testing.T, dir string) (all []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		all = append(all, fmt.Sprintf("%s %s %d %s", name, info.Mode(), info.Sys().(*syscall.Stat_t).Uid, read(filepath.Join(dir, name))))
		return nil
	}))
	return all
}

func TestFileTreeHoldsExactlyItsFiles(t *testing.T) {
	t.Parallel()
	user, tree := podUser(t), fileTree(filepath.Join(t.TempDir(), "pod", "live"))
	write := (&release{User: user}).writer()
	must(t, tree.write([]manifest.File{{Name: "a", Mode: 0o644}, {Name: "b/c", Mode: 0o644}, {Name: "d/gone", Mode: 0o644}}, write))
	must(t, tree.write([]manifest.File{
		{Name: "a/inner", Content: "1", Mode: 0o666}, {Name: "b", Content: "2", Mode: 0o755}, {Name: "d/key", Content: "3", Mode: 0o644, Secret: true},
	}, write))
	folder := fmt.Sprintf(" drwxr-xr-x %d ", os.Geteuid())
	want := []string{
		"." + folder, "a" + folder, fmt.Sprintf("a/inner -rw-rw-rw- %d 1", user.UID), fmt.Sprintf("b -rwxr-xr-x %d 2", user.UID),
		"d" + folder, fmt.Sprintf("d/key -rw------- %d 3", user.UID),
	}
	if diff := cmp.Diff(want, listTree(t, string(tree))); diff != "" {
		t.Error(diff)
	}
}

func at(address string) func() netip.Addr {
	return func() netip.Addr { return netip.MustParseAddr(address) }
}

func TestReleaseKeepsItsAddress(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{Address: at("127.0.0.2"), Retain: DefaultRetain})
	text := `
id: test-pod
files:
  run: {mode: 0755, content: "#!/bin/sh\necho ${{ node.name }} ${{ node.arch }} $1 >> seen; exec sleep 600"}
launchables:
  main: {launchable_type: exec, command: ["${{ files.run }}", "${{ node.address }}"]}
`
	line := func(address string) string { return fmt.Sprintln("test-node", Arch, address) }
	n.run(text)
	awaitFile(t, n.home("seen"), line("127.0.0.2"))
	n.cfg.Address = at("127.0.0.3")
	n.reboot()
	awaitFile(t, n.home("seen"), line("127.0.0.2")+line("127.0.0.2"))
	n.run(text + "config: {next: revision}")
	awaitFile(t, n.home("seen"), line("127.0.0.3"))

	n.remove()
	if _, err := os.Stat(n.root.rendered(testPod)); !os.IsNotExist(err) {
		t.Errorf("the files of a removed pod are kept: %v", err)
	}
}

func TestAddressIsNeededOnlyByAPodThatLooksItUp(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.run(shell(idle))
	s := n.awaitHealth(n.ensure(shell(idle, `    env: {A: "${{ node.address }}"}`)), nodeinfo.Critical)
	wantContains(t, s.Message, "launchables.main.env.A", "--address")
}

func TestEarlierAgentsPodRunsOnAsItWas(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	const script = `echo "$A" >> seen; ` + idle
	first := n.run(shell(script, `    env: {A: "$${{ node.name }}"}`))
	awaitFile(t, n.home("seen"), "${{ node.name }}\n")
	n.stop()
	// That agent ignored the fields that it did not know, and took a look-up for text.
	m := parse(t, shell(script, `    env: {A: "${{ node.name }}"}`, "    preflight: [false]", "init: [main]", "secrets: {s: {file: /no/such}}",
		`status: {command: [sh, -c, "echo >> checks"], interval: 1h}`))
	n.editState(func(state *podState) {
		stored := storedManifest{m}
		state.Wanted, state.Installed, state.Current.Manifest, state.Current.Node = stored, stored, stored, nil
	})
	n.start()
	n.Ensure(m, "c1")
	if s := n.awaitHealth(m, nodeinfo.Passing); !slices.Equal(s.PIDs, first.PIDs) {
		t.Errorf("before %+v, then %+v", first, s)
	}
	awaitFile(t, n.home("checks"), "\n\n")
	n.reboot()
	awaitFile(t, n.home("seen"), "${{ node.name }}\n${{ node.name }}\n")
	n.awaitHealth(m, nodeinfo.Passing)
}
