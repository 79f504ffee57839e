package heap

import "testing"

func TestPercent(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 8 << 20: 400, 64 << 20: 100, 128 << 20: 50, 1 << 30: 40} {
		if got := percent(live); got != want {
			t.Errorf("with %d bytes live, %d%%; want %d%%", live, got, want)
		}
	}
}
