package words

import (
	"strings"
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	names := strings.Fields("a b c d e f g")
	for _, c := range []struct{ got, want string }{
		{Count(0, "pod"), "0 pods"},
		{Count(1, "pod"), "1 pod"},
		{Count(3000, "pod"), "3000 pods"},
		{GroupedCount(1, "pod"), "1 pod"},
		{GroupedCount(3000, "pod"), "3,000 pods"},
		{Grouped(999), "999"},
		{Grouped(1234567), "1,234,567"},
		{Grouped(-123), "-123"},

		{List(names[:5], 12), "a, b, c, d, e and 7 more"},
		{Some(names[:0]), ""},
		{Some(names[:5]), "a, b, c, d, e"},
		{Some(names), "a, b, c, d, e and 2 more"},
		{First(names, 6), "a, b, c, d, e, f and 1 more"},
		{All(names), "a, b, c, d, e, f, g"},

		{Clip(strings.Repeat("a", 1000)), strings.Repeat("a", 1000)},
		{Clip(strings.Repeat("a", 999) + "é"), strings.Repeat("a", 999) + "..."},

		{Cores(1), "0.001"},
		{Cores(2000), "2"},
		{Bytes(1023), "1023B"},
		{Bytes(1536 << 20), "1.5G"},
		{Bytes(2<<30 - 1), "1.9G"},
		{Bytes(2048 << 40), "2048T"},

		{Age(-time.Hour), "0s"},
		{Age(119 * time.Second), "119s"},
		{Age(2 * time.Minute), "2m"},
		{Age(47 * time.Hour), "47h"},
		{Age(48 * time.Hour), "2d"},
		{Ago(-time.Hour), "just now"},
		{Ago(time.Minute), "1 min ago"},
		{Ago(47 * time.Hour), "47 h ago"},
		{Ago(48 * time.Hour), "2 days ago"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
