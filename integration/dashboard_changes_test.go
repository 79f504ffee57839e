package integration

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

var changeRow = regexp.MustCompile(`<td class="wide"><code class="label">([^<]*)</code>([^<]*)`)

func (p *farm) waitChanges(want ...string) {
	p.t.Helper()
	testrig.EventuallyNil(p.t, fmt.Sprintf("the changes %q", want), func() error {
		_, body := p.get("/")
		_, section, _ := strings.Cut(body, `id="changes"`)
		var got []string
		for _, row := range changeRow.FindAllStringSubmatch(section, -1) {
			got = append(got, row[1]+html.UnescapeString(row[2]))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

func TestPagesShowOneChangeForEachOfTheLatestCommands(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", names("web", 99)...)
	for i, node := range names("db", 5) {
		f.label(fmt.Sprint("role=db,rack=", i), node)
	}
	p := f.startFarm()
	for _, command := range []string{"label node/db01 a=1", "label node/db02 b=1", "label node/db03 c=1", "label node/db04 d=1", "label -l role=web e=1"} {
		f.expect(0, "", command)
	}
	want := []string{
		"label node/web01, node/web02, node/web03, node/web04, node/web05 and 94 more: e=1",
		"label node/db04: d=1", "label node/db03: c=1", "label node/db02: b=1", "label node/db01: a=1",
	}
	p.waitChanges(want...)

	// An import writes the logs in the order of their keys.
	f.CLI("kv", "import", "@"+f.file(f.CLI("kv", "export", "dsfarm/approvals/changes/")))
	f.expect(0, "", "label node/db05 f=1")
	p.waitChanges(append([]string{"label node/db05: f=1"}, want[:4]...)...)

	f.expect(0, "", "label -l role=db rack=9")
	p.waitPage("/", http.StatusOK, "9; and 2 more")
}
