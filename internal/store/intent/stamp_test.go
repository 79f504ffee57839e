package intent_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/intent"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

func TestAStampSurvivesAProgramThatReadsNumbersAsFloats(t *testing.T) {
	for given, want := range map[intent.Stamp]intent.Stamp{
		{After: 7, MinReady: 100 * time.Millisecond}: {After: 7, MinReady: time.Second},
		{After: 1<<37 - 1, MinReady: 18 * time.Hour}: {After: 1<<37 - 1, MinReady: 18 * time.Hour},
		{After: 1 << 37, MinReady: time.Minute}:      {MinReady: time.Minute},
		{After: 7, MinReady: 19 * time.Hour}:         {After: 7},
	} {
		if got := intent.StampOf(kv.Entry{Flags: kv.Flags(float64(given.Flags()))}); got != want {
			t.Errorf("%+v came back as %+v, want %+v", given, got, want)
		}
	}
}
