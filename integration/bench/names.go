package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Earlier roles and sites are much the more common.
var (
	roles = []string{"web", "api", "worker", "cache", "db", "search", "queue", "lb"}
	sites = []string{"ams", "iad", "sfo", "fra", "sin"}
)

// skewed picks each choice with about half the chance of the one before.
func skewed(rng *rand.Rand, choices []string) string {
	for _, choice := range choices[:len(choices)-1] {
		if rng.Float64() < 0.45 {
			return choice
		}
	}
	return choices[len(choices)-1]
}

// namer makes host names in the three styles that one fleet tends to collect.
type namer struct {
	rng    *rand.Rand
	serial map[string]int
	taken  map[string]bool
}

func newNamer(rng *rand.Rand) *namer {
	return &namer{rng: rng, serial: map[string]int{}, taken: map[string]bool{}}
}

func (n *namer) next(role, site string) types.NodeName {
	for {
		var name string
		switch rng, style := n.rng, n.rng.IntN(100); {
		case style < 60:
			n.serial[role+site]++
			name = fmt.Sprintf("%s%04d.%s", role, n.serial[role+site], site)
		case style < 88:
			name = fmt.Sprintf("ip-10-%d-%d-%d", slices.Index(sites, site), rng.IntN(256), 1+rng.IntN(254))
		default:
			name = uuid(rng)
		}
		if !n.taken[name] {
			n.taken[name] = true
			return types.NodeName(name)
		}
	}
}

func uuid(rng *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", rng.Uint32(), rng.IntN(1<<16), rng.IntN(1<<12), 0x8000+rng.IntN(1<<14), rng.Int64N(1<<48))
}

// unseenNames returns names that each start in a new way: with a first character
// that no node's name has while those last, then with a new second one.
func unseenNames(rng *rand.Rand, nodes []*node, count int) []types.NodeName {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	seen := map[string]bool{}
	for _, n := range nodes {
		seen[string(n.name[:1])], seen[string(n.name[:2])] = true, true
	}
	var single, double []string
	for _, first := range alphabet {
		if !seen[string(first)] {
			single = append(single, string(first))
			continue
		}
		for _, second := range alphabet {
			if start := string(first) + string(second); !seen[start] {
				double = append(double, start)
			}
		}
	}
	starts := slices.Concat(shuffled(rng, single), shuffled(rng, double))
	var names []types.NodeName
	for i, start := range starts[:min(count, len(starts))] {
		names = append(names, types.NodeName(fmt.Sprintf("%snew%04d.%s", start, i, skewed(rng, sites))))
	}
	return shuffled(rng, names)
}

func shuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
