package integration

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAgentPublishesTheValuesThatItsPodsLookUp(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	n := f.startNode("web1", "--address", "127.0.0.7")
	f.Put("intent/web1/app", `{id: app, files: {conf: "${{ node.name }} ${{ node.address }} ${{ node.arch }}"}}`)
	n.waitPassing("app")
	conf, err := os.ReadFile(filepath.Join(n.root, "files", "app", "live", "conf"))
	if record := n.record(); string(conf) != "web1 127.0.0.7 "+runtime.GOARCH || record.Address != "127.0.0.7" || record.Arch != runtime.GOARCH {
		t.Errorf("the file holds %q (%v), and the record is %+v", conf, err, record)
	}

	for _, address := range []string{"0.0.0.0", "::", "web1", "127.0.0.7:80"} {
		output, code := f.run("agent", "--root", n.root, "--address", address)
		if code != 2 {
			t.Errorf("--address %s gives %d", address, code)
		}
		wantText(t, output, "--address", address)
	}
}
