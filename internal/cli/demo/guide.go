package demo

import (
	"fmt"
	"io"
	"path/filepath"
	"text/template"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// guide fills in the instructions.
type guide struct {
	Consul, ConsulBinary, Pages, Dir string
}

var guideText = template.Must(template.New("guide").Funcs(template.FuncMap{
	"dir":   filepath.Dir,
	"quote": words.Quote,
}).Parse(`
dsfarm is running. Ctrl-C stops it and deletes everything.

  Consul   http://{{.Consul}}
  Farm     {{.Pages}}  (the dashboard)
  Nodes    web1 web2 web3 db1 spare1, each with an agent

Paste these in another terminal:

  export CONSUL_HTTP_ADDR={{.Consul}} PATH={{quote (dir .ConsulBinary)}}:"$PATH"
  export DEMO={{quote .Dir}}

  # See a daemon set, and how it is doing.
  consul kv get daemon_sets/logs
  consul kv get dsfarm/status/daemon_sets/logs

  # Its daemons are real processes. Kill the one on web1: it is back, with a new pid.
  # Its health is critical until it has stayed up for a while.
  ps -o pid,etime,args -p "$(cat "$DEMO/web1/pods/logship/pid")"
  kill "$(cat "$DEMO/web1/pods/logship/pid")"; sleep 2
  ps -o pid,etime,args -p "$(cat "$DEMO/web1/pods/logship/pid")"
  consul kv get dsfarm/health/web1/logship

  # Give spare1 a label that the set selects: it gets the pod.
  consul kv put labels/node/spare1 role=web,az=b
  consul kv get dsfarm/events/daemon_sets/logs

  # A second set that wants the same pod on db1: a contention alert appears below.
  consul kv put daemon_sets/audit '{node_selector: role=db, manifest: {id: logship}}'
  consul kv get dsfarm/status/daemon_sets/audit

  # Delete it: the alert resolves.
  consul kv delete daemon_sets/audit

`))

func printGuide(out io.Writer, g guide) error {
	if err := guideText.Execute(out, g); err != nil {
		return fmt.Errorf("print the instructions: %w", err)
	}
	return nil
}
