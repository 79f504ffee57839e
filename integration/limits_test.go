package integration

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// memoryCap leaves room for the race detector, which multiplies what a program uses.
const memoryCap = 512 << 20

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// capMemory kills a process, and fails the test, once its resident memory has
// passed memoryCap. The race detector cannot start under an rlimit, and the peak
// in a child's rusage includes its parent's.
func capMemory(t *testing.T, p *testrig.Process) {
	ended := make(chan struct{})
	peak := 0
	go func() {
		defer close(ended)
		for peak <= memoryCap {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid())) // it goes with the process
			if match := peakResident.FindSubmatch(text); match != nil {
				kib, _ := strconv.Atoi(string(match[1]))
				peak = max(peak, kib<<10)
			}
			select {
			case <-p.Done():
				return
			case <-t.Context().Done():
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
		_ = syscall.Kill(p.Pid(), syscall.SIGKILL) // it may have just ended
	}()
	t.Cleanup(func() {
		<-ended
		t.Logf("peak resident memory: %d MiB", peak>>20)
		if peak > memoryCap {
			t.Errorf("the cap is %d MiB", memoryCap>>20)
		}
	})
}

// aliasBomb is ten lines that expand to ten thousand million values.
func aliasBomb(indent string) string {
	text := indent + "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		text += fmt.Sprintf("%sa%d: &a%[2]d [%s]\n", indent, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

func TestSpecsPastALimitAreRefusedByName(t *testing.T) {
	t.Parallel()
	const head = "id: logs\nnode_selector: role=web\nmanifest:\n  id: logship\n  config:\n"
	nested := strings.Repeat("[", 150_000) + strings.Repeat("]", 150_000)
	for name, c := range map[string]struct{ spec, says string }{
		"alias bomb":    {head + aliasBomb("    "), "limit of 50000 values"},
		"bomb in text":  {"id: logs\nnode_selector: a\nmanifest: |\n  id: logship\n  config:\n" + aliasBomb("    "), "limit of 50000 values"},
		"nested YAML":   {head + "    a: " + nested, "limit of 64 levels"},
		"nested JSON":   {`{"id": "logs", "manifest": ` + nested + "}", "limit of 64 levels"},
		"long manifest": {head + "    a: " + strings.Repeat("x", 256<<10), "limit of 256 KiB"},
		"long selector": {"id: logs\n" + spec("logship", strings.Repeat("a,", 8<<10)+"a"), "limit of 16 KiB"},
		"nested merges": {head + "    a: " + strings.Repeat("{<<: ", 55) + "{" + strings.Repeat("k: v,", 2000) + strings.Repeat("}", 56), "limit of 50000 fields"},
		"long spec":     {head + strings.Repeat("# x\n", 1<<20), "360 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t}
			cmd := exec.Command(testrig.Binary(t), "validate", "-f", f.file(c.spec))
			p := testrig.StartProcess(t, cmd)
			capMemory(t, p)
			if code := p.Wait(); code != 1 {
				t.Errorf("it exited with %d", code)
			}
			wantText(t, p.Output(), c.says)
		})
	}
}

func TestLabelsPastALimitFreezeOnlyTheirNode(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testrig.WithConfig(`{"limits": {"kv_max_value_size": 1048576}}`))
	capMemory(t, f.startFarm().Process)
	f.apply(ds("logs"), spec("logship", ""))
	for says, labels := range map[string]string{
		"limit of 512 KiB":      "a=" + strings.Repeat("x", 512<<10),
		"limit of 50000 values": aliasBomb(""),
		"limit of 64 levels":    "a: " + strings.Repeat("[", 500_000),
	} {
		f.label(labels, "bad")
		f.waitValue("dsfarm/status/daemon_sets/logs", says)
	}
	f.label("{}", "good")
	f.waitIntents("logship", "good")
	f.waitReason(ds("logs"), status.InvalidLabels, 1)
}

func TestAnArchivePastTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	zeros := make([]byte, 4<<20)
	f.must(archive.WriteHeader(&tar.Header{Name: "zeros", Mode: 0o644, Size: int64(len(zeros))}))
	_, err := archive.Write(zeros)
	f.must(errors.Join(err, archive.Close(), zipped.Close()))
	vast := f.file("")
	f.must(os.Truncate(vast, 2*memoryCap))

	web1 := f.startNode("web1", "--max-artifact-size", "1M")
	capMemory(t, web1.Process)
	for pod, path := range map[string]string{"unpacked": f.file(packed.String()), "packed": vast} {
		f.Put("intent/web1/"+pod, fmt.Sprintf("{id: %s, launchables: {main: {launchable_type: hoist, location: %q}}}", pod, "file://"+path))
		f.waitValue("dsfarm/health/web1/"+pod, "over the size limit of 1048576 bytes")
	}
}
