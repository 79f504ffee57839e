//go:build dashboard

package integration

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// tab is a page in a headless Chromium of its own.
type tab struct {
	*rod.Page
	t *testing.T
}

// watchPolicy collects whatever the Content-Security-Policy blocks, and uncaught errors.
const watchPolicy = `window.faults = [];
addEventListener("securitypolicyviolation", e => faults.push(e.violatedDirective));
addEventListener("error", e => faults.push(e.message));`

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("DSFARM_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install Chromium, or name it in DSFARM_CHROMIUM", err)
	}
	// Chromium's helpers write here for a moment after it has ended, which would fail t.TempDir.
	profile, err := os.MkdirTemp("", "dsfarm-chromium-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { testrig.EventuallyNil(t, "the profile to go", func() error { return os.RemoveAll(profile) }) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	chromium := testrig.StartProcess(t, exec.Command(path, append(args, "about:blank")...))
	t.Cleanup(func() {
		chromium.Signal(syscall.SIGTERM)
		chromium.Wait()
	})
	var control []string
	testrig.Eventually(t, "Chromium to listen", func() bool {
		control = regexp.MustCompile(`(ws://\S+)\s`).FindStringSubmatch(chromium.Output())
		return control != nil
	})
	browser := rod.New().Context(t.Context()).ControlURL(control[1]).NoDefaultDevice().WithPanic(func(err any) { t.Fatal(err) })
	b := &tab{Page: browser.MustConnect().MustPage(), t: t}
	b.MustEvalOnNewDocument(watchPolicy)
	b.MustSetViewport(1200, 800, 1, false)
	b.visit(url)
	return b
}

func (b *tab) visit(url string) {
	b.t.Helper()
	b.Timeout(testrig.Deadline).MustNavigate(url).MustWaitLoad()
}

// value evaluates a JavaScript expression.
func (b *tab) value(expression string) string {
	b.t.Helper()
	return b.MustEval("() => String(" + expression + ")").Str()
}

func (b *tab) want(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// waitText waits, without reloading, until an element shows some text.
func (b *tab) waitText(selector, text string) {
	b.t.Helper()
	testrig.EventuallyNil(b.t, fmt.Sprintf("%s to show %q", selector, text), func() error {
		shown, err := b.Eval(`(selector, text) => {
			const e = document.querySelector(selector);
			return e?.checkVisibility() && e.innerText.includes(text) ? "" : "the page shows: " + document.body.innerText.slice(0, 3000);
		}`, selector, text)
		if err == nil && shown.Value.Str() != "" {
			err = fmt.Errorf("%s", shown.Value.Str())
		}
		return err
	})
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.Timeout(testrig.Deadline).MustElement(selector).MustClick()
}

func (b *tab) scheme(name string) {
	b.t.Helper()
	media := proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: name}}}
	if err := media.Call(b.Page); err != nil {
		b.t.Fatal(err)
	}
}

// smallTargets lists what can be pressed and is less than 32 pixels wide or high.
const smallTargets = `[...document.querySelectorAll("a, button, input, select")].filter(e => {
	const box = e.getBoundingClientRect();
	return e.checkVisibility() && getComputedStyle(e).pointerEvents != "none" && Math.min(box.width, box.height) < 31.9;
}).map(e => e.outerHTML).slice(0, 5)`

// texts is an expression for the text of each element that a selector matches, joined by "|".
func texts(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent.trim()).join("|")`, selector)
}

// waitValue waits, without reloading, until an expression has a value.
func (b *tab) waitValue(expression, want string) {
	b.t.Helper()
	testrig.EventuallyNil(b.t, expression, func() error {
		got, err := b.Eval("() => String(" + expression + ")")
		if err == nil && got.Value.Str() != want {
			err = fmt.Errorf("it is %q, want %q", got.Value.Str(), want)
		}
		return err
	})
}

// checkLooks checks the page in light, in dark, in narrow windows and on a phone. It
// leaves a picture of each in $DSFARM_SCREENSHOTS, if that is set.
func (b *tab) checkLooks(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, view := range []struct {
		name, scheme string
		width        int
	}{{"phone", "light", 360}, {"920", "light", 920}, {"1030", "light", 1030}, {"dark", "dark", 1200}, {"light", "light", 1200}} {
		b.scheme(view.scheme)
		b.MustSetViewport(view.width, 600, 1, false)
		backgrounds[b.value("getComputedStyle(document.body).backgroundColor")] = true
		if b.value("document.documentElement.scrollWidth > document.documentElement.clientWidth") == "true" {
			b.t.Errorf("%s scrolls sideways in the %s view", name, view.name)
		}
		if small := b.value(smallTargets); view.width <= 920 && small != "" {
			b.t.Errorf("%s has small targets in the %s view: %s", name, view.name, small)
		}
		if dir := os.Getenv("DSFARM_SCREENSHOTS"); dir != "" {
			b.MustScreenshotFullPage(filepath.Join(dir, name+"-"+view.name+".png"))
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s has the backgrounds %v, want a light and a dark one", name, backgrounds)
	}
	b.want(`[...document.querySelectorAll(".badge, .map a:not(.dense .good)")].filter(e => !e.textContent).length`, "0")
	b.want("faults", "")
}
