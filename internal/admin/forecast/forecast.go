package forecast

import (
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Forecast is what the farms will do. The command line prints it as JSON, so its
// field names are a promise. Lists of nodes are whole, and in name order.
type Forecast struct {
	Sets      []Set      `json:"sets"`
	Handovers []Handover `json:"handovers"`
	Conflicts []Conflict `json:"conflicts"`
}

// Set is what happens to one set's pods.
type Set struct {
	types.SetRef
	// Name is ds/logs or rc/app.
	Name  string      `json:"name"`
	PodID types.PodID `json:"pod_id,omitempty"`
	// Revision is the one that its pods are to have.
	Revision types.Revision `json:"revision,omitempty"`
	// MaxUnavailable is the rollout's budget, in pods.
	MaxUnavailable int `json:"max_unavailable"`
	// Waves names the first of the WaveCount waves that have pods to update, in order.
	// Bake is how long each must stay available, such as 30m0s.
	Waves     []string `json:"waves,omitempty"`
	WaveCount int      `json:"wave_count,omitempty"`
	Bake      string   `json:"bake,omitempty"`

	// Now needs no pod to become available and no removal_grace to end.
	Now Effects `json:"now"`
	// Eventually includes Now. It assumes that every new pod becomes available,
	// and that nobody approves, promotes or mends anything.
	Eventually Effects `json:"eventually"`

	// The rest describes the end. State is empty if the set is gone by then.
	State    status.State     `json:"state,omitempty"`
	Waiting  []Waiting        `json:"waiting"`
	Guard    Guard            `json:"guard"`
	Problems []status.Problem `json:"problems"`
}

// Effects are the nodes on which each kind of thing happens to a set's pod.
type Effects struct {
	Gain   []types.NodeName `json:"gain"`
	Lose   []types.NodeName `json:"lose"`
	Update []types.NodeName `json:"update"`
	// Adopt, TakeOver and HandOver change a pod's owner, and leave it running.
	Adopt    []types.NodeName `json:"adopt"`
	TakeOver []types.NodeName `json:"take_over"`
	HandOver []types.NodeName `json:"hand_over"`
	Repair   []types.NodeName `json:"repair"`
	Relabel  []types.NodeName `json:"relabel"`
	// SignAgain gives a pod the revision that it has, with a new signature.
	SignAgain []types.NodeName `json:"sign_again"`
}

// Waiting is the nodes that one reason holds back.
type Waiting struct {
	Reason status.Reason `json:"reason"`
	// Detail is about the first node.
	Detail string           `json:"detail"`
	Nodes  []types.NodeName `json:"nodes"`
}

// Guard says whether the removal guard holds, and pages.
type Guard struct {
	Holds bool             `json:"holds"`
	Why   string           `json:"why,omitempty"`
	Nodes []types.NodeName `json:"nodes"`
}

// Handover is pods that pass from one set to another without stopping.
type Handover struct {
	PodID types.PodID      `json:"pod_id"`
	From  string           `json:"from"`
	To    string           `json:"to"`
	Nodes []types.NodeName `json:"nodes"`
}

// Empty is the forecast of a change that moves no pod.
func Empty() Forecast {
	return Forecast{Sets: []Set{}, Handovers: []Handover{}, Conflicts: []Conflict{}}
}

// effect is a field of Effects.
type effect uint8

const (
	gain effect = iota
	lose
	update
	adopt
	takeOver
	handOver
	repair
	relabel
	signAgain
	effectKinds
)

// tally holds the nodes of each effect.
type tally [effectKinds]types.NodeSet

func (t *tally) add(e effect, node types.NodeName) {
	if t[e] == nil {
		t[e] = types.NodeSet{}
	}
	t[e].Add(node)
}

func (t *tally) empty() bool {
	for _, nodes := range t {
		if len(nodes) > 0 {
			return false
		}
	}
	return true
}

func (t *tally) effects() Effects {
	return Effects{
		Gain: sorted(t[gain]), Lose: sorted(t[lose]), Update: sorted(t[update]), Adopt: sorted(t[adopt]),
		TakeOver: sorted(t[takeOver]), HandOver: sorted(t[handOver]), Repair: sorted(t[repair]), Relabel: sorted(t[relabel]),
		SignAgain: sorted(t[signAgain]),
	}
}

// sorted is never nil, so that JSON has a list.
func sorted(nodes types.NodeSet) []types.NodeName {
	return append([]types.NodeName{}, nodes.Sorted()...)
}
