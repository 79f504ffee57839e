package driver

import (
	"context"
	"os"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAGroupWithNoTraitsIsStoppedOnlyIfItsLeaderJustEnded(t *testing.T) {
	leader, err := proc.Start(proc.Command{Args: []string{"/bin/sh", "-c", "sleep 20 &"}, Env: os.Environ(), Dir: "/"}, nil, func(proc.ID) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testrig.Deadline)
	defer cancel()
	if err := leader.Wait(ctx); err != nil {
		t.Fatal(err)
	}
	leader.Reap()
	// With a trait that the child does have, OwnsGroup says whether it lives.
	childLives := func() bool { return leader.OwnsGroup(proc.Traits{Output: os.DevNull}) }
	for _, justEnded := range []bool{false, true} {
		p := Process{ID: leader, JustEnded: justEnded, Traits: proc.Traits{Env: "POD_HOME=/elsewhere"}}
		if err := p.StopGroup(ctx, 0); err != nil || childLives() == justEnded {
			t.Errorf("JustEnded %v: the child lives: %v, error: %v", justEnded, childLives(), err)
		}
	}
}
