package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// manualPage is the README or a page of docs/.
type manualPage struct{ path, text string }

var fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w+)\n(.*?)^ *```$")

func readPage(t *testing.T, path string) manualPage {
	t.Helper()
	return manualPage{path, readShipped(t, path)}
}

func readManual(t *testing.T) (pages []manualPage) {
	t.Helper()
	for _, path := range append(globShipped(t, "../docs/*.md"), "../README.md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// blocks returns the page's code blocks in one language.
func (p manualPage) blocks(language string) (blocks []string) {
	for _, match := range fencedBlock.FindAllStringSubmatch(p.text, -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

func (p manualPage) prose() string { return fencedBlock.ReplaceAllString(p.text, "") }

// calls returns the arguments of each use of a program, in a shell block or in
// a code span.
func (p manualPage) calls(program string) (calls []string) {
	code := append(p.blocks("sh"), captures("`([^`\n]+)`", p.prose())...)
	text := strings.ReplaceAll(strings.Join(code, "\n"), "\\\n", "")
	return captures(`(?m)(?:^ *|\./|\(|=\S+ )`+program+` ([^#|&<>);\n]+)`, text)
}

// anchors returns the names that GitHub gives the page's headings.
func (p manualPage) anchors() (anchors []string) {
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, heading := range captures(`(?m)^#+ (.*)$`, p.prose()) {
		anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// wantSameNames fails unless a list in the manual has exactly the real names.
func wantSameNames(t *testing.T, list string, listed, actual []string) {
	t.Helper()
	if len(actual) == 0 {
		t.Fatalf("found nothing to compare %s with", list)
	}
	for _, name := range actual {
		if !slices.Contains(listed, name) {
			t.Errorf("%s lacks %s", list, name)
		}
	}
	for _, name := range listed {
		if !slices.Contains(actual, name) {
			t.Errorf("%s has %s, which does not exist", list, name)
		}
	}
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	for _, page := range readManual(t) {
		for _, link := range captures(`\]\(([^):]+)\)`, page.prose()) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page.path, link, err)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page.path, link)
			}
		}
	}
}

func TestDocsAreAllInTheReadme(t *testing.T) {
	t.Parallel()
	wantSameNames(t, "the README's table",
		captures(`(?m)^\| \[.*\]\(docs/(\S+\.md)\)`, readShipped(t, "../README.md")),
		captures(`docs/(\S+)`, strings.Join(globShipped(t, "../docs/*.md"), " ")))
}

func TestDocsHaveARunbookEntryForEveryAlert(t *testing.T) {
	t.Parallel()
	_, runbook, _ := strings.Cut(readShipped(t, "../docs/alerts.md"), "\n## Runbook\n")
	wantSameNames(t, "the runbook",
		captures(`(?m)^### (.*)$`, runbook),
		captures(`\bName = "(\w+)"`, readShipped(t, "../internal/store/alertbook/alerts.go")))
	wantSameNames(t, "the table of Prometheus alerts",
		captures("(?m)^\\| `(Dsfarm\\w+)`", readShipped(t, "../docs/install.md")),
		captures(`- alert: (\w+)`, readShipped(t, "../deploy/prometheus/rules.yml")))
}

func TestDocsMapEveryLayer(t *testing.T) {
	t.Parallel()
	var folders []string
	for _, path := range slices.Concat(globShipped(t, "../pkg/*"), globShipped(t, "../internal/*")) {
		folders = append(folders, strings.TrimPrefix(path, "../"))
	}
	_, tables, _ := strings.Cut(readShipped(t, "../docs/architecture.md"), "\n## Layers\n")
	firstColumn := strings.Join(captures(`(?m)^\|([^|]*)\|`, tables), "")
	wantSameNames(t, "the map of layers", captures("`([^`]+)`", firstColumn), folders)
}

func TestDocsNameEveryMakeTarget(t *testing.T) {
	t.Parallel()
	var named []string
	for _, page := range readManual(t) {
		for _, call := range page.calls("make") {
			named = append(named, strings.Fields(call)[0])
		}
	}
	wantSameNames(t, "the manual's use of make", named, captures(`(?m)^([a-z-]+):.*## `, readShipped(t, "../Makefile")))
}

var bareName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func TestDocsCommandsParse(t *testing.T) {
	t.Parallel()
	var calls []string
	for _, page := range readManual(t) {
		calls = append(calls, page.calls("dsfarm")...)
	}
	slices.Sort(calls)
	if len(calls) == 0 {
		t.Fatal("the manual has no command")
	}
	f := newFleet(t)
	for _, call := range slices.Compact(calls) {
		args := strings.Fields(call)
		output, code := f.run(append(args, "--help")...)
		// An unknown subcommand gets its parent's help.
		if code != 0 || len(args) > 1 && strings.Contains(output, "Available Commands:") {
			t.Errorf("dsfarm %s gives %d: %s", call, code, output)
			continue
		}
		for _, usage := range captures(`Usage:\n +dsfarm (.*)`, output) {
			at := slices.IndexFunc(strings.Fields(usage), func(word string) bool { return strings.HasPrefix(word, "SET") })
			if 0 <= at && at < len(args) && bareName.MatchString(args[at]) && args[at] != "nodes" {
				t.Errorf("dsfarm %s names a set without its kind", call)
			}
		}
	}
}

func TestDocsSpecsAndExamplesAreServed(t *testing.T) {
	t.Parallel()
	files, dir := globShipped(t, "../examples/*"), t.TempDir()
	for _, page := range readManual(t) {
		for i, block := range page.blocks("yaml") {
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.yaml", filepath.Base(page.path), i+1))
			writeManualFile(t, path, block)
			if strings.HasPrefix(block, "alerts:") {
				wantFarmConfig(t, path)
			} else {
				files = append(files, path)
			}
		}
	}

	f := newFleet(t)
	f.label("role=web,az=a", "web1", "web2")
	f.startFarm()
	for _, file := range files {
		if output, code := f.run("apply", "-f", file); code != 0 {
			t.Fatalf("apply -f %s gives %d: %s", file, code, output)
		}
	}
	for _, file := range files {
		set := ds(strings.TrimSuffix(filepath.Base(file), ".yaml"))
		if strings.Contains(readShipped(t, file), "replicas_desired") {
			set.Kind = types.ReplicationController
		}
		// These nodes have no agent, which would download things, and so lack the pod/ features.
		lacksAgent := func(p status.Problem) bool {
			return p.Reason == status.Unsupported && strings.Contains(p.Message, "pod/")
		}
		st := f.waitStatus(set, "a pod on both nodes", func(st status.Status) bool {
			return st.Scheduled == 2 || st.Reasons[status.Unsupported] == 2 && slices.ContainsFunc(st.Problems, lacksAgent)
		})
		if len(slices.DeleteFunc(st.Problems, lacksAgent)) > 0 {
			t.Errorf("%s has the problems %+v", file, st.Problems)
		}
	}
}

func writeManualFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// wantFarmConfig loads a farm.yaml beside the secrets that it names. Nothing is sent.
func wantFarmConfig(t *testing.T, path string) {
	t.Helper()
	secrets := map[string]string{".key": testrig.RoutingKey, ".url": "http://127.0.0.1/hook"}
	for _, name := range captures(`_file: ([\w.-]+)`, readShipped(t, path)) {
		writeManualFile(t, filepath.Join(filepath.Dir(path), name), secrets[filepath.Ext(name)])
	}
	if _, err := farmconfig.Load(path); err != nil {
		t.Error(err)
	}
}
