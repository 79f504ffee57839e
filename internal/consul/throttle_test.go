package consul

import (
	"net/http"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestSpacingSettlesNearALimitAndEndsWithIt(t *testing.T) {
	const limit = 100 * time.Millisecond // between the requests that Consul takes
	var s spacing
	now, allowedAt, taken, refused := noon, noon, 0, 0
	for ; now.Sub(noon) < time.Minute; now = now.Add(time.Millisecond + s.at(now)) {
		status := http.StatusOK
		if now.Before(allowedAt) {
			status = http.StatusTooManyRequests
			refused++
		} else {
			allowedAt = now.Add(limit)
			taken++
		}
		s = s.after(status, now, now)
	}
	if taken < 300 || refused > taken/6 {
		t.Errorf("of the 600 requests allowed, %d were made, and %d more refused", taken, refused)
	}
	if gap := s.at(now.Add(time.Minute)); gap != 0 {
		t.Errorf("a minute later the gap is %s", gap)
	}
}

func TestRequestsRefusedTogetherCountOnce(t *testing.T) {
	var s spacing
	now := noon.Add(time.Millisecond)
	for range maxInFlight {
		s = s.after(http.StatusServiceUnavailable, noon, now)
	}
	if gap := s.at(now); gap != firstGap {
		t.Errorf("the gap is %s", gap)
	}
}

func TestRenewalsFollowTheTTLUnlessOneFails(t *testing.T) {
	if got := renewalPause(time.Hour, nil); got != 30*time.Minute {
		t.Errorf("after a success the pause is %s", got)
	}
	if got := renewalPause(time.Hour, errNoReply); got != SessionTTL/3 {
		t.Errorf("after a failure the pause is %s", got)
	}
}
