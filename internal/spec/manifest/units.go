package manifest

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	// Both are beyond any machine, and small enough to add up without overflow.
	maxMilliCPUs   = 1 << 40
	maxMemoryBytes = 1 << 53
	// leastUsefulMemory is about what it takes to start a program.
	leastUsefulMemory = 4 << 20
)

// noteUnit records a spelling that P2, and an agent without the feature, cannot parse.
func (r *reader) noteUnit(node *yaml.Node, field, portable string) {
	r.newUnits = true
	r.warn(node.Line, "P2 and older agents cannot read this unit in %s, so their nodes do not get this manifest; %s means the same", field, portable)
}

func (r *reader) cgroup(node *yaml.Node) (Cgroup, error) {
	var c Cgroup
	err := r.fields(node, document.Table{
		"cpus":   document.Into(&c.MilliCPUs, r.milliCPUs),
		"memory": document.Into(&c.MemoryBytes, r.memoryBytes),
	})
	return c, err
}

var thousandths = regexp.MustCompile(`^(\d+\.?\d*)\s*m$`)

func (r *reader) milliCPUs(node *yaml.Node) (int64, error) {
	if parts := thousandths.FindStringSubmatch(strings.TrimSpace(node.Value)); parts != nil {
		if n, err := strconv.ParseFloat(parts[1], 64); err == nil {
			milli := int64(min(math.Ceil(n), maxMilliCPUs))
			r.noteUnit(node, "cpus", words.Cores(milli))
			return milli, nil
		}
	}
	cpus, err := r.number(node)
	switch {
	case err != nil:
		return 0, document.Mismatch(node, "a number of cores, such as 2 or 0.5, or thousandths of one, such as 500m")
	case cpus < 0:
		r.warn(node.Line, "cpus is negative, and is taken as no limit")
	case cpus > 0:
		return int64(max(1, min(math.Round(cpus*1000), maxMilliCPUs))), nil
	}
	return 0, nil
}

var memorySize = regexp.MustCompile(`^(\d+\.?\d*(?:E\+?\d+)?|\.\d+)\s*(?:([KMGT])(I?))?B?$`)

func (r *reader) memoryBytes(node *yaml.Node) (int64, error) {
	if parts := memorySize.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(node.Value))); parts != nil {
		if n, err := strconv.ParseFloat(parts[1], 64); err == nil {
			bytes := int64(min(math.Ldexp(n, 10*strings.Index(" KMGT", parts[2])), maxMemoryBytes))
			if parts[3] != "" {
				r.noteUnit(node, "memory", fmt.Sprint(n)+parts[2])
			}
			if n > 0 && bytes < leastUsefulMemory {
				r.warn(node.Line, "memory is %d bytes, which is too little for most programs to start; for megabytes, write M, as in 256M", bytes)
			}
			return bytes, nil
		}
	}
	return 0, document.Mismatch(node, "bytes, or a number with K, M, G or T (powers of 1024), such as 256M")
}

// gracePeriod reads P2's whole seconds, or a duration. Zero stands for the default.
func (r *reader) gracePeriod(node *yaml.Node) (time.Duration, error) {
	seconds, err := r.integer(node)
	grace := time.Duration(seconds) * time.Second
	if err != nil {
		if grace, err = document.Duration(node); err != nil {
			return 0, document.Mismatch(node, "a number of seconds, or a duration such as 30s or 5m")
		}
		r.noteUnit(node, "termination_grace_period", strconv.FormatFloat(math.Ceil(grace.Seconds()), 'f', 0, 64))
	}
	if grace <= 0 {
		r.warn(node.Line, "termination_grace_period is not above zero, and is taken as the default; for the quickest stop, write 1")
	}
	return max(0, grace), nil
}
