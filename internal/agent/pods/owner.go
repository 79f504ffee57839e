package pods

import (
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// owner is whom the release's files, secrets and artifacts belong to.
func (r *release) owner() driver.Account {
	if r.Owner != nil {
		return *r.Owner
	}
	return r.User
}

// findOwner asks whom each launchable runs as. Root can read any file, so the owner
// is the one other user, if there is one.
func (p *pod) findOwner(ctx context.Context, r *release) error {
	var first string
	for i := range r.Manifest.Launchables {
		d, l := p.driverFor(r, &r.Manifest.Launchables[i])
		user, install, err := d.RunsAs(ctx, l)
		if err != nil {
			return fmt.Errorf("launchable %s: %w", l.ID, err)
		}
		if install != "" {
			r.Installs[l.ID] = install
		}
		owner := r.owner()
		switch differs := user.UID != owner.UID || user.GID != owner.GID; {
		case user.UID == 0:
		case differs && first != "":
			return fmt.Errorf("launchable %s runs as %d:%d and %s as %d:%d, but a pod's files have one owner; give both the same user, or put them in two pods",
				first, owner.UID, owner.GID, l.ID, user.UID, user.GID)
		case differs:
			first, r.Owner = l.ID, &user
		default:
			first = l.ID
		}
	}
	return nil
}
