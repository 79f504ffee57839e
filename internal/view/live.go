// Package view loads a fleet from Consul: live for a farm, or once for a command
// that answers and exits.
package view

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Config says what to follow.
type Config struct {
	Client *consul.Client
	Log    logrus.FieldLogger
	Limits mirror.Limits
	// Alone is that of mirror.Config.
	Alone <-chan struct{}
	// Changed, if set, hears of each change before any reader sees it. It must
	// be quick, and must not call the View.
	Changed func(*fleet.State, fleet.Changes)
}

// large holds the trees that grow with the fleet. Labels and intents get watches
// first, since a change there is what an operator waits on. Specs are never cut
// up: the removal guard must see how many vanished in one read.
var large = map[keys.Tree]mirror.Shape{
	keys.NodeLabels:  {Share: 0.9, Prompt: true},
	keys.Intents:     {Share: 0.5, Nested: true},
	keys.PodLabels:   {Nested: true},
	keys.Realities:   {Nested: true},
	keys.Healths:     {Nested: true},
	keys.Taints:      {Nested: true},
	keys.P2Healths:   {},
	keys.Nodes:       {Follows: keys.NodeLabels},
	keys.Alives:      {Follows: keys.NodeLabels},
	keys.Downs:       {},
	keys.Claims:      {},
	keys.Statuses:    {},
	keys.DaemonSets:  {Whole: true, Prompt: true},
	keys.Controllers: {Whole: true, Prompt: true},
}

// View is a live picture of the fleet. It is safe for concurrent use.
type View struct {
	*mirror.Mirror

	mu    sync.RWMutex
	state *fleet.State
}

// New returns an empty view. Run fills it.
func New(cfg Config) *View {
	v := &View{state: fleet.New()}
	v.Mirror = mirror.New(mirror.Config{
		Client: cfg.Client,
		Trees:  fleet.Trees(),
		Large:  large,
		Log:    cfg.Log,
		Limits: cfg.Limits,
		Alone:  cfg.Alone,
		Sink: func(entries []kv.Entry) {
			v.mu.Lock()
			defer v.mu.Unlock()
			changes := v.state.Apply(entries, time.Now())
			if cfg.Changed != nil {
				cfg.Changed(v.state, changes)
			}
		},
	})
	return v
}

// Read calls read with a state that does not change until it returns. read must
// not call the View.
func (v *View) Read(read func(*fleet.State)) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	read(v.state)
}

// Entry returns one key of the trees that the state keeps undecoded.
func (v *View) Entry(key string) (entry kv.Entry) {
	v.Read(func(state *fleet.State) { entry = state.Entry(key) })
	return entry
}
