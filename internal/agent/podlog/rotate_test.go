package podlog

import "testing"

func TestFileTakesWholeLines(t *testing.T) {
	for _, c := range []struct {
		size       int64
		midLine    bool
		next, want string
	}{
		{4, false, "ab\ncd\nef\n", "ab\ncd\n"},
		{4, false, "ab\ncdefg\n", "ab\n"},
		{8, false, "abc\n", ""},
		{10, false, "\n", ""},
		{8, true, "abcd\nef\n", "abcd\n"},
		{12, true, "ab", "ab"},
		{0, false, "abcdefghijkl\nm\n", "abcdefghijkl\n"},
		{18, true, "abcd\n", "ab"},
		{20, true, "cd\n", ""},
		{500, true, "cd\n", ""},
	} {
		if got := c.next[:fill{size: c.size, limit: 10, midLine: c.midLine}.takes([]byte(c.next))]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
