package status

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxWaves is how many waves a status lists.
const MaxWaves = 20

// Waves is how far a rollout has come in each value of its label.
type Waves struct {
	// List is in the order of their turns. Before and After count those that it leaves out.
	List   []Wave `json:"list"`
	Before int    `json:"before,omitempty"`
	After  int    `json:"after,omitempty"`
}

// Wave counts the pods of one wave, on uncordoned nodes that are up.
type Wave struct {
	// Name is "az=a", or "!az" for the nodes with no such label.
	Name      string    `json:"name"`
	State     WaveState `json:"state"`
	Pods      int       `json:"pods"`
	Updated   int       `json:"updated"`
	Available int       `json:"available"`
}

// WaveState is where one wave stands.
type WaveState string

// The states of a wave.
const (
	WaveWaiting  WaveState = "waiting"
	WaveUpdating WaveState = "updating"
	WaveBaking   WaveState = "baking"
	WaveStalled  WaveState = "stalled"
	WaveDone     WaveState = "done"
)

// Bake is that of the canary or of a wave. It is zero if there is none.
type Bake struct {
	// Until is when it ends. It is zero while the bake waits to begin again.
	Until time.Time `json:"until,omitzero"`
	// Failures counts the times that a pod did not stay available.
	Failures int `json:"failures,omitempty"`
}

// Turn says which wave is under way, and until when it bakes. It is empty if there is neither.
func (st *Status) Turn() string {
	turn := ""
	if at := slices.IndexFunc(st.Waves.List, func(w Wave) bool { return w.State != WaveDone && w.State != WaveWaiting }); at >= 0 {
		turn = fmt.Sprintf("wave %s is %s", st.Waves.List[at].Name, st.Waves.List[at].State)
	}
	switch until := st.Bake.Until.Format(time.RFC3339); {
	case st.Bake.Until.IsZero():
		return turn
	case strings.HasSuffix(turn, string(WaveBaking)):
		return turn + " until " + until
	default:
		return strings.TrimPrefix(turn+", and baking until "+until, ", and ")
	}
}
