package kube

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// quantity is an amount in thousandths of its unit, which is a core or a byte.
type quantity int64

const one quantity = 1000

var (
	quantityForm = regexp.MustCompile(`^\+?((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)(m|k|[MGTP]|[KMGTP]i)?$`)
	suffixes     = map[string]quantity{
		"m": 1, "": one, "k": one * 1e3, "M": one * 1e6, "G": one * 1e9, "T": one * 1e12, "P": one * 1e15,
		"Ki": one << 10, "Mi": one << 20, "Gi": one << 30, "Ti": one << 40, "Pi": one << 50,
	}
)

// parseQuantity rounds up, as Kubernetes does.
func parseQuantity(node *yaml.Node) (quantity, error) {
	if parts := quantityForm.FindStringSubmatch(strings.TrimSpace(node.Value)); parts != nil {
		exact, _ := new(big.Rat).SetString(parts[1]) // The pattern lets only numbers through.
		exact.Mul(exact, big.NewRat(-int64(suffixes[parts[2]]), 1))
		if up := new(big.Int).Neg(new(big.Int).Div(exact.Num(), exact.Denom())); up.BitLen() < 62 {
			return quantity(up.Int64()), nil
		}
	}
	return 0, document.Mismatch(node, "a quantity below 4Pi, such as 500m, 2 or 256Mi")
}

// in returns how many whole units it takes to hold q.
func (q quantity) in(unit quantity) int64 { return int64((q + unit - 1) / unit) }

// memory spells an amount exactly, in the largest of a manifest's units that can.
func (q quantity) memory() bare {
	n, unit := q.in(one), ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if n%1024 != 0 {
			break
		}
		n, unit = n/1024, next
	}
	return bare(strconv.FormatInt(n, 10) + unit)
}

// cgroup carries limits over. A request alone would become a limit, which could kill the daemon.
func (c *converter) cgroup(resources field) (out cgroupOut) {
	limit := func(name string) quantity {
		most, request := read(resources.get("limits", name), parseQuantity), resources.get("requests", name)
		if least := read(request, parseQuantity); least != 0 && least != most {
			c.note(Dropped, request, "a pod claims as much of a node as its limits allow, and nothing where it has no limit")
		}
		return most
	}
	if cpu := limit("cpu"); cpu > 0 {
		out.CPUs = bare(words.Cores(int64(cpu)))
	}
	if memory := limit("memory"); memory > 0 {
		out.Memory = memory.memory()
	}
	return out
}
