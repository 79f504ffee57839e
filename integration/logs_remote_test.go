package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAnotherNodesOutputIsMaskedAndBoundedAndLeavesNoKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web := f.startNode("web1")
	f.Put("secrets/db", "hunter2-hunter2")
	f.Put("intent/web1/-f", `
id: "-f"
secrets: {db: {consul: secrets/db}}
launchables:
  main:
    launchable_type: exec
    env: {DB: "${{ secrets.db }}"}
    command: [sh, -c, 'seq -f %0200g 3000; printf "\033[2Jpassword %s\n" "$DB"; exec sleep 600']`)
	web.waitPassing("-f")
	requests, replies := orders.Folder("web1"), orders.Replies("web1")
	testrig.Eventually(t, "the last line", func() bool {
		output, _ := f.run("logs", "--root", web.root, "--tail", "1", "--", "-f")
		return strings.Contains(output, "password")
	})

	output := f.expect(0, "password", "logs --node web1 -- -f")
	if strings.Count(output, "\n") != orders.DefaultLines || strings.Contains(output, "hunter2") || strings.Contains(output, "\033") {
		t.Errorf("want %d lines with no secret and no escape; got %q", orders.DefaultLines, output)
	}
	f.expect(0, "\033[2Jpassword", "logs --node web1 --raw --tail 1 -- -f")
	if output := f.expect(0, "Earlier lines are left out", "logs --node web1 --tail 2000 -- -f"); len(output) > orders.MaxReplyBytes+200 {
		t.Errorf("the output has %d bytes", len(output))
	}
	f.expect(3, "pod ghost has no output", "logs ghost --node web1")
	f.expect(3, "it has: main", "logs --node web1 --process side -- -f")
	f.expect(2, "from 0 to 2000", "logs ghost --node web1 --tail 2001")
	if left := append(f.Keys(requests), f.Keys(replies)...); len(left) > 0 {
		t.Errorf("the commands left %v", left)
	}

	// An import brings keys back without their session.
	f.Put(replies+"-f/old", "output")
	f.Put(requests+"logs/-f/old", time.Unix(0, 0).Format(time.RFC3339))
	f.waitGone(replies)
	f.Delete(requests + "logs/-f/old")

	web.Signal(syscall.SIGSTOP)
	command := f.start("logs", "--node", "web1", "--", "-f")
	testrig.Eventually(t, "the request", func() bool { return len(f.Keys(requests)) == 1 })
	command.Signal(syscall.SIGKILL)
	web.Signal(syscall.SIGCONT)
	testrig.Eventually(t, "the reply", func() bool { return len(f.Keys(replies)) == 1 })
	web.end(syscall.SIGKILL)
	if asker, holder := f.holder(f.Keys(requests)[0]), f.holder(f.Keys(replies)[0]); asker == "" || asker != holder {
		t.Fatalf("the request is held by %q, and the reply by %q", asker, holder)
	}
	// The command's session need not take 20 s to end.
	_, err := f.Client.Session().Destroy(f.holder(f.Keys(requests)[0]), nil)
	f.must(err)
	f.waitGone(requests, replies)
}
