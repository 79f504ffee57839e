package fleet_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// fill repeats a numbered piece up to a size.
func fill(piece string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(strings.ReplaceAll(piece, "#", strconv.FormatInt(int64(i), 16)))
	}
	return text.String()
}

// BenchmarkCostlyValues shows how long the worst values that Consul stores hold
// up a farm, which plans nothing while it decodes one.
func BenchmarkCostlyValues(b *testing.B) {
	for _, size := range []int{80 << 10, 250 << 10, 500 << 10} {
		for name, value := range map[string]string{
			"list":          "{a: [" + fill("1,", size) + "]}",
			"map":           "{" + fill("k#: v,", size) + "}",
			"empty maps":    "{a: [" + fill("{},", size) + "]}",
			"merge keys":    "{" + fill("<<: {k#: v},", size) + "}",
			"nested merges": strings.Repeat("{<<: ", 58) + "{" + fill("k#: v,", size) + strings.Repeat("}", 59),
			"deep list":     strings.Repeat("{a: ", 58) + "[" + fill("1,", size) + "]" + strings.Repeat("}", 58),
			"anchors":       "{a: [" + fill("&a# 1,", size) + "]}",
			"comments":      "{a: [\n" + strings.Repeat("1, # c\n", size/7) + "]}",
			"digits":        "{a: " + fill("1", size) + "}",
		} {
			for key, text := range map[string]string{
				"labels/node/a":    value,
				"intent/a/app":     "{id: app, config: " + value + "}",
				"daemon_sets/logs": "{node_selector: a, manifest: {id: app, config: " + value + "}}",
			} {
				tree, _, _ := strings.Cut(key, "/")
				b.Run(fmt.Sprintf("%s/%s/%dKiB", tree, name, size>>10), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						fleet.New().Apply([]kv.Entry{{Key: key, Value: []byte(text), ModifyIndex: 1}}, time.Now())
					}
				})
			}
		}
	}
}
