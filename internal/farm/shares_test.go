package farm

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var epoch = time.Unix(1e9, 0)

func members(sessions ...kv.Session) (entries []kv.Entry) {
	for _, session := range sessions {
		entries = append(entries, kv.Entry{Session: session})
	}
	return entries
}

func sharesAmong(self kv.Session, sessions ...kv.Session) *shares {
	s := newShares(self, time.Minute)
	s.meet(members(sessions...), epoch)
	return s
}

func nthSet(n int) types.SetRef {
	return types.SetRef{Kind: types.DaemonSet, ID: types.SetID(fmt.Sprint("set", n))}
}

func shareOf(s *shares, session kv.Session) types.SetRef {
	for n := 0; ; n++ {
		if s.preferred(nthSet(n)) == session {
			return nthSet(n)
		}
	}
}

func TestFarmsAgreeOnEvenSharesThatMoveLittle(t *testing.T) {
	a, b, withoutC := sharesAmong("a", "a", "b", "c"), sharesAmong("b", "c", "b", "a", ""), sharesAmong("a", "a", "b")
	counts := map[kv.Session]int{}
	for n := range 900 {
		set := nthSet(n)
		heir := a.preferred(set)
		counts[heir]++
		if b.preferred(set) != heir || heir != "c" && withoutC.preferred(set) != heir {
			t.Fatalf("%s goes to %s, to %s in b's view, and to %s once c has left", set, heir, b.preferred(set), withoutC.preferred(set))
		}
	}
	if min(counts["a"], counts["b"], counts["c"]) < 250 {
		t.Errorf("the shares are %v", counts)
	}
}

func TestDecide(t *testing.T) {
	s := sharesAmong("me", "me", "you")
	mine, yours := shareOf(s, "me"), shareOf(s, "you")
	for _, c := range []struct {
		story   string
		set     types.SetRef
		needed  bool
		holder  kv.Session
		running bool
		after   time.Duration
		want    move
	}{
		{"my share is free", mine, true, "", false, 0, take},
		{"P2 holds my share", mine, true, "p2", false, 0, rest},
		{"a set has left nothing", mine, false, "", false, 0, rest},
		{"I hold a lock and have no child", mine, false, "me", false, 0, take},
		{"your share is free", yours, true, "", false, 0, wait},
		{"it is still free", yours, true, "", false, courtesy / 2, wait},
		{"you have not taken it", yours, true, "", false, courtesy, take},
		{"you are on probation", yours, true, "me", true, 59 * time.Second, rest},
		{"you have lasted", yours, true, "me", true, time.Minute, give},
		{"I keep my own", mine, true, "me", true, time.Minute, rest},
		{"I leave you time to take it", yours, true, "", false, time.Minute, wait},
		{"you could not", yours, true, "", false, time.Minute + courtesy, take},
		{"I do not offer it twice", yours, true, "me", true, time.Hour, rest},
	} {
		if got := s.decide(c.set, c.needed, c.holder, c.running, epoch.Add(c.after)); got != c.want {
			t.Errorf("%s: got move %d, want %d", c.story, got, c.want)
		}
	}
}

func TestSharesMoveWhenAFarmJoinsLastsOrLeaves(t *testing.T) {
	s := sharesAmong("me", "me")
	for i, c := range []struct {
		farms []kv.Entry
		after time.Duration
		moved bool
	}{
		{members("me"), time.Hour, false},
		{members("me", "you"), time.Hour, true},
		{members("me", "you"), time.Hour + time.Second, false},
		{members("me", "you"), time.Hour + time.Minute, true},
		{members("me", ""), 2 * time.Hour, true},
	} {
		if got := s.meet(c.farms, epoch.Add(c.after)); got != c.moved {
			t.Errorf("step %d: moved is %v", i, got)
		}
	}
}
