// Package doctor checks an installation, and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Result is how a check came out.
type Result string

// The results.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "fail"
)

// Check is one finding. A message that is not OK says what to do.
type Check struct {
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

func check(name string, result Result, format string, args ...any) Check {
	return Check{name, result, fmt.Sprintf(format, args...)}
}

// secondLook is how long a farm has to take a new set or send a new alert.
const secondLook = 2 * time.Second

// Run makes every check that it can. configPath is a farm.yaml, or empty.
func Run(ctx context.Context, client *consul.Client, configPath string) []Check {
	checks, usable := checkConsul(ctx, client)
	file, senders := checkConfig(configPath)
	if !usable {
		return append(checks, file...)
	}
	request := view.Sets(types.DaemonSet).And(view.Sets(types.ReplicationController)).
		And(view.Trees(keys.Farms, keys.Alerts, keys.Silences)).And(view.Request{Keys: []string{keys.Cluster, keys.Leader}})
	state, err := view.Read(ctx, client, request)
	if err == nil && unsettled(state) && pace.Sleep(ctx, secondLook) == nil {
		state, err = view.Read(ctx, client, request)
	}
	if err != nil {
		return append(append(checks, check("farms", Fail, "%v", err)), file...)
	}
	checks = append(checks, checkFormat(state), checkFarms(state), checkSets(state), checkAlerts(state), checkPager(state, senders))
	return append(checks, file...)
}
