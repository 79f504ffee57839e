package host

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func condition(c Conditions, kind nodeinfo.ConditionType) nodeinfo.Condition {
	return (&nodeinfo.Node{Conditions: c.List}).Condition(kind)
}

func TestPressureSetsAtOnceAndClearsAfterTheQuietPeriod(t *testing.T) {
	const total = 100 << 30
	low, enough := Supply{Free: 1, Total: total}, Supply{Free: total / 2, Total: total}
	for kind, disk := range map[nodeinfo.ConditionType]func(Supply) Disk{
		nodeinfo.OutOfDisk:     func(s Supply) Disk { return Disk{Bytes: s, Inodes: enough} },
		nodeinfo.InodePressure: func(s Supply) Disk { return Disk{Bytes: enough, Inodes: s} },
	} {
		var c Conditions
		for _, step := range []struct {
			minute int
			disk   Disk
			want   bool
			since  int
		}{
			{0, disk(enough), false, 0},
			{1, disk(low), true, 1},
			{2, disk(enough), true, 1},
			{6, disk(low), true, 1}, // the quiet period starts again
			{7, disk(enough), true, 1},
			{11, disk(enough), true, 1},
			{12, disk(enough), false, 12},
			{13, disk(low), true, 13},
			{14, disk(enough), true, 13},
			{20, Disk{Err: errors.New("gone")}, true, 13},
			{21, disk(enough), true, 13},
			{26, disk(enough), false, 26},
		} {
			before := condition(c, kind)
			c = c.Next(DefaultThresholds(), step.disk, Obstacle{}, start.Add(time.Duration(step.minute)*time.Minute))
			got := condition(c, kind)
			if got.Status != step.want || got.LastTransition.Sub(start) != time.Duration(step.since)*time.Minute {
				t.Errorf("minute %d: %+v, want %v since minute %d", step.minute, got, step.want, step.since)
			}
			if step.minute > 0 && got.Status == before.Status && got != before {
				t.Errorf("minute %d: %+v became %+v with no transition", step.minute, before, got)
			}
		}
	}
}

func TestMeasurementsDoNotShow(t *testing.T) {
	look := func(free uint64) Disk { return Disk{Bytes: Supply{Free: free, Total: 1 << 40}} }
	first := Conditions{}.Next(DefaultThresholds(), look(5<<30), Obstacle{}, start)
	second := first.Next(DefaultThresholds(), look(4<<30), Obstacle{}, start.Add(time.Hour))
	if !slices.Equal(first.List, second.List) {
		t.Errorf("%+v became %+v", first.List, second.List)
	}
	if condition(second, nodeinfo.InodePressure).Status {
		t.Error("a file system that counts no inodes is short of them")
	}
}

func TestReadiness(t *testing.T) {
	missing := ReadDisk(t.Context(), filepath.Join(t.TempDir(), "missing"))
	if !errors.Is(missing.Err, fs.ErrNotExist) {
		t.Fatalf("a missing root gives %v", missing.Err)
	}
	present := ReadDisk(t.Context(), t.TempDir())
	if present.Bytes.Total == 0 {
		t.Errorf("a real disk has no size: %+v", present)
	}
	for reason, c := range map[string]Conditions{
		"AgentReady":   Conditions{}.Next(Thresholds{}, present, Obstacle{}, start),
		"RootUnusable": Conditions{}.Next(Thresholds{}, missing, Obstacle{}, start),
		"Denied":       Conditions{}.Next(Thresholds{}, present, Obstacle{Reason: "Denied", Message: "no"}, start),
	} {
		if got := condition(c, nodeinfo.Ready); got.Reason != reason || got.Status != (reason == "AgentReady") {
			t.Errorf("want %s, got %+v", reason, got)
		}
	}
}

func TestThreshold(t *testing.T) {
	const total = 1000 << 20
	for text, least := range map[string]uint64{"10%": 100 << 20, "0.5%": 5 << 20, "512M": 512 << 20, "1.5kb": 1536, "7": 7} {
		var threshold Threshold
		if err := threshold.Set(text); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if threshold.crossedBy(Supply{Free: least, Total: total}) || !threshold.crossedBy(Supply{Free: least - 1, Total: total}) {
			t.Errorf("%s is not crossed just below %d", text, least)
		}
	}
	for _, text := range []string{"", "%", "101%", "-1%", "NaN%", "-5", "1Gi", "lots", "99999999T"} {
		if new(Threshold).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFacts(t *testing.T) {
	detected := ReadFacts(t.Context(), nodeinfo.Capacity{})
	if detected.Capacity.MilliCPUs != int64(runtime.NumCPU())*1000 || detected.Capacity.MemoryBytes <= 0 || detected.Kernel == "" || detected.BootID == "" {
		t.Errorf("detected %+v", detected)
	}
	if detected.MachineID == "" && len(detected.Warnings) == 0 {
		t.Error("there is neither a machine id nor a warning")
	}
	given := nodeinfo.Capacity{MilliCPUs: 1500, MemoryBytes: 1 << 20}
	if got := ReadFacts(t.Context(), given).Capacity; got != given {
		t.Errorf("capacity = %+v, want %+v", got, given)
	}
}
