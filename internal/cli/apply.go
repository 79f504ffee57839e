package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newApplyCommand() *cobra.Command {
	var (
		flags   applyFlags
		release releaseFlags
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Store specs in Consul",
		Long: `Store specs in Consul, byte for byte, and say what the farms will do. If any spec is
invalid, or would cause new contention, none is stored.

A file replaces the whole spec, and so undoes an earlier scale, disable or pause.

With --pin, each container image that has only a tag is stored with its digest too, so
that every node runs the same one.

A pipeline passes --source. It is then refused if it would ship a revision that
'rollout undo' took back, or undo a disable or a pause. With --prune, the sets of that
source which no file describes are deleted, subject to the removal guard.

With --datacenters it goes through them in order. It waits for the sets to converge in
each, and for --bake, and stops at the first that fails. Running it again resumes.

` + aboutSpecFiles,
		Example: `  dsfarm apply -f logs.yaml && dsfarm wait ds/logs
  dsfarm apply -R -f specs/ --source infra --prune --cause "$COMMIT"
  dsfarm apply -f logs.yaml --datacenters staging,east,west --bake 30m
  render-spec | dsfarm apply -f - --id logs`,
	}
	flags.register(cmd)
	release.register(cmd)
	return operates(cmd, func(o admin.Operator, args []string) error {
		if err := release.check(cmd); err != nil {
			return err
		}
		sets, err := flags.sets(cmd, args)
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed(datacentersFlag) && !o.DryRun:
			return runRelease(cmd, o, release, flags, sets)
		default:
			return atEachSite(cmd, func(s site) error { return runOperation(s, o, flags.apply(sets), args) })
		}
	})
}
