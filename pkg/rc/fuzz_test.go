package rc_test

import (
	"testing"

	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/rc"
)

func FuzzParseAsEitherKind(f *testing.F) {
	const shared = "node_selector: role=web\nmanifest: {id: api}\n"
	f.Add([]byte(shared))
	f.Add([]byte(shared + "replicas_desired: 3\npod_labels: {team: a}\nallocation_strategy: static_strategy\nreplace_after: 1m\n"))
	f.Add([]byte(`{"id":"api","node_selector":"","manifest":"id: api\n","replicas_desired":0,"pod_labels":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := rc.Parse("api", data)
		_, asDaemonSet := ds.Parse("api", data)
		if err != nil {
			return
		}
		if asDaemonSet == nil {
			t.Error("one spec is valid as both kinds, so a slip in its key would go unnoticed")
		}
		_, namesOwner := spec.PodLabels["daemon_set_id"]
		if spec.Replicas < 0 || spec.ReplaceAfter < 0 || namesOwner {
			t.Errorf("accepted %+v", spec)
		}
	})
}
