package agent

import (
	"context"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Runner is all that the agent asks of a pods.Runner, which describes the methods.
type Runner interface {
	Run(context.Context)
	Close()
	Ensure(*manifest.Manifest, cluster.ID)
	Remove(types.PodID)
	Restart(types.PodID, nodeinfo.Mark) error
	Suspend([]nodeinfo.Suspension)
	Reconsider()

	Pods() []pods.Status
	Suspensions() []nodeinfo.Suspension
	Features() []types.Feature
	LimitsEnforced() (enforced bool, why string)
	DriverFaults() []string
	CheckMaskable(types.PodID) error
}
