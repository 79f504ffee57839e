// Package datacenters is what an operator does across federated datacenters: naming
// them, giving up on one that is silent, and proving a release in one before the next.
package datacenters

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// All stands for every datacenter that Consul knows.
const All = "all"

// Most is how many datacenters one command takes. Together they must keep within the
// connections that a Consul agent allows one address.
const Most = 32

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

// Parse reads a list such as a,b,c. It returns no name for All.
func Parse(text string) (names []string, err error) {
	if count := strings.Count(text, ",") + 1; count > Most {
		return nil, fmt.Errorf("it has %d names; the limit is %d", count, Most)
	}
	for name := range strings.SplitSeq(text, ",") {
		name = strings.ToLower(strings.TrimSpace(name)) // as Consul does with its own
		switch {
		case name == "":
			return nil, errors.New("a name is empty; write a list such as east,west, or the word all")
		case !validName.MatchString(name):
			return nil, fmt.Errorf("%q is no datacenter's name, which has up to 64 letters, digits, - and _; put commas between names", words.Clip(name))
		case slices.Contains(names, name):
			return nil, fmt.Errorf("%s is named twice; keep one", name)
		}
		names = append(names, name)
	}
	switch {
	case !slices.Contains(names, All):
		return names, nil
	case len(names) > 1:
		return nil, errors.New("all stands alone; leave it or the other names out")
	default:
		return nil, nil
	}
}

// Order returns Consul's list with the nearest first and the others by name. Consul
// sorts them by round-trip time, which can differ from one run to the next.
func Order(known []string) ([]string, error) {
	if len(known) > Most {
		return nil, fmt.Errorf("there are %d datacenters, and a command takes %d; name some of them", len(known), Most)
	}
	names := slices.Clone(known)
	slices.Sort(names[1:])
	return names, nil
}
