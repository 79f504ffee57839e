package integration

import (
	"bytes"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestARefusalAfterSomeWritesIsAFailure(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	folder, ids := t.TempDir(), names("set", kv.MaxOps+1)
	for _, id := range ids {
		writeManualFile(t, filepath.Join(folder, id+".yaml"), spec(id, "role=web"))
	}
	// Somebody makes and freezes the last set, which is in the second transaction.
	last := ds(ids[len(ids)-1])
	race := sync.OnceFunc(func() {
		for key, value := range map[string]string{keys.Spec(last): spec("other", "role=db"), keys.Freeze(last): "an audit"} {
			if _, err := f.Client.KV().Put(&api.KVPair{Key: key, Value: []byte(value)}, nil); err != nil {
				t.Error(err)
			}
		}
	})
	f.proxy.Set(testrig.Delay(0).When(func(r testrig.Request) bool {
		if r.IsTxn() && bytes.Contains(r.Body, []byte(`"`+keys.Spec(last)+`"`)) {
			race()
		}
		return false
	}))
	f.wantExit(1, "of the changes were written before that", "apply", "-f", folder)
}
