package farm

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// courtesy is how long a farm leaves a free set to the farm whose share it is.
const courtesy = time.Second

// shares divides the sets among the live farms, by rendezvous hashing. It is
// only a preference: the lock decides, and any farm takes a set that stays free.
type shares struct {
	self      kv.Session
	probation time.Duration
	// farms holds when each live farm was first seen.
	farms map[kv.Session]time.Time
	// seasoned counts the other farms that are past probation.
	seasoned int
	freeAt   map[types.SetRef]time.Time
	// offered holds the farm to which a set was last given. A set is offered
	// once, so a farm that cannot take it causes no churn.
	offered map[types.SetRef]kv.Session
}

func newShares(self kv.Session, probation time.Duration) *shares {
	return &shares{self: self, probation: probation, freeAt: map[types.SetRef]time.Time{}, offered: map[types.SetRef]kv.Session{}}
}

// meet takes the keys of the live farms, and reports whether shares have moved.
func (s *shares) meet(members []kv.Entry, now time.Time) (moved bool) {
	farms, seasoned := make(map[kv.Session]time.Time, len(members)), 0
	for _, member := range members {
		if member.Session == "" {
			continue
		}
		since, known := s.farms[member.Session]
		if !known {
			since, moved = now, true
		}
		farms[member.Session] = since
		if member.Session != s.self && now.Sub(since) >= s.probation {
			seasoned++
		}
	}
	moved = moved || len(farms) != len(s.farms) || seasoned != s.seasoned
	s.farms, s.seasoned = farms, seasoned
	return moved
}

func (s *shares) preferred(ref types.SetRef) kv.Session {
	best, bestScore := s.self, uint64(0)
	for session := range s.farms {
		sum := sha256.Sum256([]byte(string(session) + ref.String()))
		if score := binary.BigEndian.Uint64(sum[:]); score >= bestScore {
			best, bestScore = session, score
		}
	}
	return best
}

// move is what to do about one set.
type move uint8

const (
	rest move = iota
	// wait means to decide again soon.
	wait
	take
	give
)

// decide takes whether the set needs a farm, its lock's holder, and whether
// this farm has a child for it.
func (s *shares) decide(ref types.SetRef, needed bool, holder kv.Session, running bool, now time.Time) move {
	freeAt, wasFree := s.freeAt[ref]
	delete(s.freeAt, ref)
	switch {
	case running:
		heir := s.preferred(ref)
		if holder != s.self || heir == s.self || s.offered[ref] == heir || now.Sub(s.farms[heir]) < s.probation {
			return rest
		}
		s.offered[ref] = heir
		return give
	case holder == s.self:
		return take
	case !needed:
		delete(s.offered, ref)
		return rest
	case holder != "":
		return rest
	case s.preferred(ref) == s.self || wasFree && now.Sub(freeAt) >= courtesy:
		return take
	case !wasFree:
		freeAt = now
	}
	s.freeAt[ref] = freeAt
	return wait
}

// pause returns how long the next decision can wait if nothing changes.
func (s *shares) pause() time.Duration {
	if len(s.freeAt) > 0 {
		return courtesy / 4
	}
	return min(assignTick, s.probation)
}
