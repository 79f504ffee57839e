package agent

import (
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// checkKeyring refuses to start on a keyring that cannot be used, unless the root has
// pods. Those need their agent, after a reboot above all.
func (a *agent) checkKeyring() error {
	if a.cfg.Keyring == nil || len(a.runner.Pods()) > 0 {
		return nil
	}
	_, err := a.cfg.Keyring.Keys()
	return err
}

func (a *agent) watchKeyring(ctx context.Context) {
	if a.cfg.Keyring == nil {
		return
	}
	a.cfg.Keyring.Watch(ctx, func() {
		keys, err := a.cfg.Keyring.Keys()
		a.faults.note("read the keyring", err)
		a.log.WithField("keys", keys.Fingerprints()).Info("the keyring has changed")
		a.runner.Reconsider()
		a.following.request()
		a.publishing.request()
	})
}

// describeKeyring is for the node's record.
func (a *agent) describeKeyring() (_ *nodeinfo.Keyring, warnings []string) {
	if a.cfg.Keyring == nil {
		return nil, nil
	}
	keys, err := a.cfg.Keyring.Keys()
	if err != nil {
		warnings = []string{"every new manifest is refused, as " + err.Error()}
	}
	return &nodeinfo.Keyring{Fingerprints: keys.Fingerprints()}, warnings
}

// distrust warns of an intent that fails the check. Its pod may well run, and be healthy.
func (a *agent) distrust(m *manifest.Manifest) (warning string) {
	if a.cfg.Keyring == nil {
		return ""
	}
	if _, err := a.cfg.Keyring.Verify(m); err != nil {
		return fmt.Sprintf("pod %s may run only what it already has, as %v", m.ID, err)
	}
	return ""
}
