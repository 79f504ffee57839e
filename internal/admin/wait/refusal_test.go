package wait

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
)

func TestOnlyARefusalThatLastsEndsAWaitThatHasBegun(t *testing.T) {
	denied := consul.ErrDenied
	for name, c := range map[string]struct {
		looks []error // ten seconds apart
		ends  int
	}{
		"at the first look":   {[]error{denied}, 0},
		"at the first answer": {[]error{io.EOF, denied}, 1},
		"in passing":          {[]error{nil, io.EOF, denied, denied, nil, denied, denied}, -1},
		"for good":            {[]error{nil, denied, denied, denied}, 3},
	} {
		var refusals Refusals
		now := time.Unix(1e9, 0)
		ends := slices.IndexFunc(c.looks, func(err error) (final bool) {
			now = now.Add(10 * time.Second)
			refusals, final = refusals.After(err, now)
			return final
		})
		if ends != c.ends {
			t.Errorf("%s: it ends at look %d, want %d", name, ends, c.ends)
		}
	}
}
