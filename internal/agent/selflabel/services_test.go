package selflabel

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func TestAServiceCountsAtOnceAndItsAbsenceOnlyWhenConfirmed(t *testing.T) {
	// A read is the names listed, with "pod:" before a pod's, or "denied".
	for reads, want := range map[string]string{
		"db":                                 "[db] false",
		"db|db|db|db":                        "[db] true",
		"denied|denied|denied|denied|denied": "[] false",
		"db|||":                              "[db] true",
		"db||||":                             "[] true",
		"db||||db|||":                        "[db] true",
		"db||||denied|||":                    "[db] true",
		"db|denied|denied|denied|denied":     "[db] false",
		"db pod:web":                         "[db] false",
		"db|pod:db|pod:db|pod:db|pod:db":     "[] true",
		"db db " + strings.Repeat("x", 64):   "[db] false",
	} {
		var known Known
		var absent absences
		for read := range strings.SplitSeq(reads, "|") {
			var listed []consul.Service
			var denial error
			for name := range strings.FieldsSeq(read) {
				if pod, ofPod := strings.CutPrefix(name, "pod:"); ofPod {
					listed = append(listed, consul.Service{Name: pod, Meta: map[string]string{"dsfarm_pod": "app"}})
				} else if name == "denied" {
					denial = consul.ErrDenied
				} else {
					listed = append(listed, consul.Service{Name: name})
				}
			}
			known, absent, _ = known.withServices(listed, absent, func(string) error { return denial })
		}
		if got := fmt.Sprint(known.Services, known.AllServices); got != want {
			t.Errorf("after %q: got %s, want %s", reads, got, want)
		}
	}
}

func TestTooManyServicesLeaveTheRestUnknown(t *testing.T) {
	listed := []consul.Service{{Name: "db"}}
	for i := range nodeinfo.MaxServiceLabels {
		listed = append(listed, consul.Service{Name: fmt.Sprint("s", i)})
	}
	known, _, err := Known{Services: []string{"db"}, AllServices: true}.withServices(listed, nil, func(string) error { return nil })
	if got := fmt.Sprint(known.Services, known.AllServices); got != "[db] false" || !errors.Is(err, errTooMany) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAMachinesLabelsCanBeSelected(t *testing.T) {
	m := Machine{Arch: "arm64", AgentVersion: "v1.2.0+dirty", Capacity: nodeinfo.Capacity{MilliCPUs: 2500, MemoryBytes: 15_900 << 20}}
	got := Publish(m, Known{}, 0)
	delete(got.Labels, nodeinfo.LabelOS)
	if want := "dsfarm.io/agent=v1.2.0_dirty,dsfarm.io/arch=arm64,dsfarm.io/cpus=2,dsfarm.io/memory_gb=16"; got.Labels.String() != want || got.Complete != nil {
		t.Errorf("got %+v, want %s", got, want)
	}
}
