// Package testrig gives tests a real Consul, a proxy that injects faults in
// front of it, a stand-in pager, and the dsfarm binary as a process.
//
// Everything listens on loopback and ends with the test. Helpers fail the test
// on error, so call them from the test's own goroutine.
package testrig

import (
	"errors"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// Deadline bounds every wait. It is long because only a failing test reaches it.
const Deadline = time.Minute

// Eventually waits until cond is true, and fails the test after Deadline.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	EventuallyNil(t, what, func() error {
		if !cond() {
			return errors.New("still false")
		}
		return nil
	})
}

// EventuallyNil waits until check returns nil. After Deadline it fails the
// test with check's last error.
func EventuallyNil(t testing.TB, what string, check func() error) {
	t.Helper()
	end := time.Now().Add(Deadline)
	pause := pace.Backoff{Min: 5 * time.Millisecond, Max: 100 * time.Millisecond}
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(end) {
			t.Fatalf("waited %s for %s: %v", Deadline, what, err)
		}
		time.Sleep(pause.Next())
	}
}
