package selflabel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
)

// The default and the bounds of the time between two reads. Each takes two requests.
const (
	DefaultInterval = 30 * time.Second
	MinInterval     = time.Second
	MaxInterval     = 10 * time.Minute
)

// segmentKey is meta that Consul gives every node, with no value unless it has segments.
const segmentKey = "consul-network-segment"

// Reader follows the node's Consul agent. A read that fails keeps the last values.
type Reader struct {
	absences absences

	mu       sync.Mutex
	known    Known
	warnings []string
}

// NewReader starts from what an earlier run knew.
func NewReader(last Known) *Reader { return &Reader{known: last} }

// Current returns what is known, and the faults that only an operator can end.
func (r *Reader) Current() (Known, []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known, r.warnings
}

// Run reads until ctx ends, and tells of each read. It keeps an even pace, since
// farms count on every node to have read once in an interval.
func (r *Reader) Run(ctx context.Context, client *consul.Client, interval time.Duration, tell func(changed bool, err error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		changed, err := r.read(ctx, client)
		if ctx.Err() != nil {
			return
		}
		tell(changed, err)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (r *Reader) read(ctx context.Context, client *consul.Client) (changed bool, err error) {
	known, _ := r.Current()
	meta, metaErr := client.LocalMeta(ctx)
	if metaErr == nil {
		maps.DeleteFunc(meta, func(key, value string) bool { return key == segmentKey && value == "" })
		known.Meta = meta
	}
	listed, err := client.LocalServices(ctx)
	if err == nil {
		known, r.absences, err = known.withServices(listed, r.absences, func(name string) error {
			// Only a token that may read every service may read one with a random name.
			return client.ConfirmNoLocalService(ctx, cmp.Or(name, rand.Text()))
		})
	} else {
		r.absences = nil
	}
	warnings := warningsOf(metaErr, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	changed = !known.equal(r.known) || !slices.Equal(warnings, r.warnings)
	r.known, r.warnings = known, warnings
	return changed, errors.Join(metaErr, err)
}

func warningsOf(metaErr, servicesErr error) (warnings []string) {
	const advice = "; add the rules of agent-consul.hcl to its policy"
	if errors.Is(metaErr, consul.ErrDenied) {
		warnings = append(warnings, "the labels from Consul's node meta stay as they were, as the agent's token may not read it"+advice)
	}
	if errors.Is(servicesErr, consul.ErrDenied) {
		warnings = append(warnings, "no label from Consul's services is removed, as the agent's token may not read them all"+advice)
	}
	if errors.Is(servicesErr, errTooMany) {
		warnings = append(warnings, "no further service becomes a label, as "+errTooMany.Error()+"; select this node by its meta")
	}
	return warnings
}
