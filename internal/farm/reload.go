package farm

import (
	"context"
)

// followReloads puts each new reading of farm.yaml to use.
func (f *Farm) followReloads(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case file := <-f.cfg.Reloads:
			f.file.Store(&file)
			f.courier.Configure(file)
			if t := f.term.Load(); t != nil {
				t.leaderBell.Ring()
				if err := t.announce(ctx); err != nil {
					f.log.WithError(err).Warn("cannot store this farm's senders, so dsfarm doctor shows the old ones")
				}
			}
			f.log.WithField("senders", f.courier.Names()).Info("reloaded the configuration")
		}
	}
}
