package types

// Revision is a hash of a manifest as parsed. Comments, key order and
// signatures do not change it.
type Revision string

// Feature names something that a node's agent may or may not be able to do,
// such as running one type of launchable.
type Feature string

// Manifest is what a scheduler needs to know about a pod.
type Manifest struct {
	ID       PodID
	Revision Revision
	// Text is the manifest as it is written to intent/.
	Text   string
	Claims Claims
	// Needs is what an agent must be able to do to run the pod. It is sorted, has
	// no repeats, and is nil if the pod needs nothing.
	Needs []Feature `json:"-"`
	// Requires is the pods that must be available on a node before this one starts
	// there. It is sorted and has no repeats.
	Requires []PodID `json:"-"`
}

// Claims are the resources that a pod reserves on its node.
type Claims struct {
	// Ports is sorted and has no repeats.
	Ports []int `json:"ports,omitempty"`
	// MilliCPUs is in thousandths of a core.
	MilliCPUs   int64 `json:"milli_cpus,omitempty"`
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
}

// IsZero reports whether the pod reserves nothing.
func (c Claims) IsZero() bool {
	return len(c.Ports) == 0 && c.MilliCPUs == 0 && c.MemoryBytes == 0
}
