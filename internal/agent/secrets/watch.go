package secrets

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// retryWithin is how soon a secret that could not be read is tried again, whatever its refresh.
const retryWithin = time.Minute

// Watch reads each secret at once and then at its own pace, until ctx ends. After
// each round it reports the latest values, or why one of them cannot be read. A secret
// that is never refreshed keeps its value from applied, if that has one.
func (s Sources) Watch(ctx context.Context, all []manifest.Secret, applied Values, report func(Values, error)) {
	latest, due, faults := Values{}, map[string]time.Time{}, map[string]error{}
	maps.Copy(latest, applied)
	for {
		var next time.Time
		var fault error
		for _, secret := range all {
			name := secret.Name
			if secret.Refresh == 0 && latest[name] != nil {
				continue
			}
			if !time.Now().Before(due[name]) {
				latest[name], faults[name] = s.read(ctx, secret)
				pause := cmp.Or(secret.Refresh, retryWithin)
				if faults[name] != nil {
					pause = min(pause, retryWithin)
				}
				due[name] = time.Now().Add(pace.Jitter(pause))
			}
			next = pace.Earliest(next, due[name])
			fault = cmp.Or(fault, faults[name])
		}
		if ctx.Err() != nil {
			return
		}
		report(maps.Clone(latest), fault)
		if next.IsZero() || pace.Sleep(ctx, time.Until(next)) != nil {
			return
		}
	}
}
