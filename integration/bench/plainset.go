package main

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const plainSpec = `node_selector: env=prod,without!=%[1]s
rollout:
  min_ready: 1s
manifest:
  id: %[1]s
  launchables:
    main:
      launchable_type: exec
      command: %[2]s
`

// plainSet runs one command, the same on every node, for agents that are real.
type plainSet struct {
	ref      types.SetRef
	manifest types.Manifest
	apply    kv.Op
}

func newPlainSet(id types.SetID, command ...string) plainSet {
	text := fmt.Appendf(nil, plainSpec, id, compact(command))
	spec, err := ds.Parse(id, text)
	if err != nil {
		panic(err) // the spec is this file's own
	}
	ref := types.SetRef{Kind: types.DaemonSet, ID: id}
	return plainSet{ref: ref, manifest: spec.Manifest, apply: put(keys.Spec(ref), text)}
}

// daemonAt is a set for stand-ins, which never run its command.
func daemonAt(id types.SetID, version int) plainSet {
	return newPlainSet(id, fmt.Sprintf("/opt/%[1]s/1.%[2]d.0/bin/%[1]s", id, version))
}
