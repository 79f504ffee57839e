package agent

import (
	"errors"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
)

type faultKind int

const (
	noFault faultKind = iota
	permissionFault
	otherFault
)

// faults logs a fault when it starts and when it ends, not at every retry.
type faults struct {
	log  logrus.FieldLogger
	mu   sync.Mutex
	last map[string]faultKind
}

func (f *faults) note(task string, err error) {
	kind := otherFault
	switch {
	case err == nil:
		kind = noFault
	case consul.IsConflict(err):
		f.log.WithError(err).Debugf("lost a race to %s; trying again", task)
		return
	case errors.Is(err, consul.ErrDenied):
		kind = permissionFault
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last[task] == kind {
		return
	}
	f.last[task] = kind
	switch kind {
	case noFault:
		f.log.Infof("can %s again", task)
	case permissionFault:
		f.log.WithError(err).WithField("fault", "permission").Errorf("permission fault: cannot %s; the pods stay as they are", task)
	case otherFault:
		f.log.WithError(err).Warnf("cannot %s; the pods stay as they are", task)
	}
}
