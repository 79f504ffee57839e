package pods

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// applied is a revision, with the secrets that it was given.
type applied struct {
	Revision types.Revision  `json:"revision"`
	Secrets  secrets.Edition `json:"secrets"`
}

// applied is zero while the pod is on its way to another revision, which reads its
// secrets afresh and so needs no turn.
func (state *podState) applied() applied {
	r := state.Current
	if r == nil || state.Removing || r.Manifest.Revision != state.Wanted.Revision || r.shuttingDown() || r.unresolved != nil {
		return applied{}
	}
	return applied{r.Manifest.Revision, r.Secrets}
}

// ask is a request for a turn to go from what is applied to other secrets.
type ask struct {
	Turn nodeinfo.Turn   `json:"turn"`
	From applied         `json:"from"`
	To   secrets.Edition `json:"to"`
}

// seeing returns the ask once the sources are known to hold an edition.
func (a ask) seeing(from applied, latest secrets.Edition, fresh nodeinfo.Turn) ask {
	switch {
	case latest == from.Secrets:
		return ask{}
	case a.From == from && a.To == latest:
		return a
	}
	return ask{Turn: fresh, From: from, To: latest}
}

// asks returns the turn that the pod waits for, if any.
func (state *podState) asks() nodeinfo.Turn {
	if state.Ask.From != state.applied() {
		return ""
	}
	return state.Ask.Turn
}

// secretWatch is the watch on the sources of what is applied. It is guarded by runner.mu.
type secretWatch struct {
	of     applied
	cancel context.CancelFunc
}

// endIfStale is called whenever the pod's state has changed.
func (w secretWatch) endIfStale(state *podState) {
	if w.cancel != nil && w.of != state.applied() {
		w.cancel()
	}
}

// watchSecrets asks for a turn whenever the sources differ from what is applied. It is no
// part of supervision, since a release that never gets that far may need a mended secret most.
func (p *pod) watchSecrets(ctx context.Context) {
	for ctx.Err() == nil {
		watching, cancel := context.WithCancel(ctx)
		var from applied
		var all []manifest.Secret
		p.locked(func() {
			from = p.state.applied()
			p.watch, p.state.secretFault = secretWatch{from, cancel}, ""
			if from != (applied{}) {
				all = p.state.Current.Manifest.Secrets
				if p.state.Ask.From != from {
					p.state.Ask = ask{}
				}
			}
		})
		if len(all) > 0 {
			p.runner.cfg.Secrets.Watch(watching, all, p.secrets.Values(from.Secrets), func(latest secrets.Values, err error) {
				p.noteSecrets(from, latest, err)
			})
		}
		<-watching.Done()
		cancel()
	}
}

// noteSecrets leaves the ask as it is while a secret cannot be read, since a turn would only fail.
func (p *pod) noteSecrets(from applied, latest secrets.Values, fault error) {
	var edition secrets.Edition
	if fault == nil {
		edition, fault = p.keepSecrets(latest)
	}
	var warning string
	if fault != nil {
		warning = fmt.Sprintf("pod %s runs on with the secrets that it has: %v", p.id, p.hideIn(fault))
	}
	fresh := nodeinfo.Turn(rand.Text())
	var warns, asks bool
	p.update(func() {
		warns = p.state.secretFault == "" && warning != ""
		p.state.secretFault = warning
		if fault == nil {
			p.state.Ask = p.state.Ask.seeing(from, edition, fresh)
		}
		asks = p.state.Ask.Turn == fresh
	})
	if warns {
		p.log.Warn(warning)
	}
	if asks {
		p.log.WithField("turn", fresh).Info("a secret has changed; asking for a turn to apply it")
	}
}
