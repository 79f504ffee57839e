package manifest

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const onlyP2 = "only a P2 preparer acts on it"

// agentVariables are set by the agent, whatever a launchable's env says.
var agentVariables = []string{
	"POD_ID", "POD_HOME", "DSFARM_NODE", "CONFIG_PATH", "PLATFORM_CONFIG_PATH", "LAUNCHABLE_ID", "LAUNCHABLE_ROOT", "RESTART_TIMEOUT", "ENTRY_POINT",
}

// warnIgnored warns of each of these fields of a map that asks for something.
func (r *reader) warnIgnored(node *yaml.Node, why string, fields ...string) {
	for key, value := range document.Pairs(node) {
		if slices.Contains(fields, key.Value) && !asksNothing(value) {
			r.warn(key.Line, "dsfarm's agent ignores %s, as %s", key.Value, why)
		}
	}
}

// asksNothing reports whether a value is null, false or empty.
func asksNothing(node *yaml.Node) bool {
	on, notBool := document.Bool(node)
	return document.IsNull(node) || notBool == nil && !on || node.Value == "" && len(node.Content) == 0
}

// warnIgnoredInPod warns of the top-level fields that change nothing on a node.
func (r *reader) warnIgnoredInPod(root *yaml.Node) {
	r.warnIgnored(root, onlyP2, "readonly", "artifact_registry")
	r.warnIgnored(root, "P2 does; choose nodes with the spec's node_selector", "node_requirements")
	r.warnIgnored(root, "P2 does; limit an update with the spec's rollout.max_unavailable", "min_health_percentage")
}

// warnIgnoredInInit warns of what only a launchable that keeps running can use.
func (r *reader) warnIgnoredInInit(initNode *yaml.Node, m *Manifest) {
	for _, l := range m.Launchables {
		if slices.Contains(m.Init, l.ID) && !l.Reload.IsZero() {
			r.warn(initNode.Line, "dsfarm's agent ignores the reload of %s, as a launchable in init has ended by then", document.QuoteName(l.ID))
		}
	}
}

// warnIgnoredIn warns of the fields of a launchable that its type has no use for.
func (r *reader) warnIgnoredIn(node *yaml.Node, l *Launchable) {
	if l.Type != Exec && l.Type != Hoist && !l.Type.IsContainer() {
		return
	}
	r.warnIgnored(node, onlyP2, "no_halt_on_update")
	r.warnIgnored(node, onlyP2+"; give the download a sha256", "digest_location", "digest_signature_location")
	switch l.Type {
	case OCI:
		r.warnIgnored(node, "it is for P2's docker launchables; write command", "entrypoint")
	case Docker:
		r.warnIgnored(node, "P2 does; write launchable_type: oci to use it", ociFields...)
	default:
		r.warnIgnored(node, "it is for containers", "image", "entrypoint", "mounts", "capabilities", "privileged", "host_pid", "readonly_root")
		r.warnIgnored(node, "it is for containers; put the arguments after the program, in command", "args")
		r.warnIgnored(node, "it is for containers; the user to run as is the manifest's run_as", "user")
		r.warnIgnored(node, "it is for containers; use init, or a hoist artifact's bin/enable", "postStart")
		r.warnIgnored(node, "it is for containers; use stop_signal, or a hoist artifact's bin/disable", "preStop")
	}
	if l.Type.IsContainer() {
		r.warnIgnored(node, "it is for hoist launchables; a container has an image", "location", "version", "sha256", "entry_points")
	}
	if l.Type == Exec {
		r.warnIgnored(node, "it is for hoist launchables; an exec gets its downloads from artifacts", "location", "version", "sha256")
		r.warnIgnored(node, "it is for hoist launchables; an exec runs its command", "entry_points")
	}
	for _, name := range agentVariables {
		if _, set := l.Env[name]; set {
			r.warn(node.Line, "dsfarm's agent ignores env.%s, as it sets that variable itself; use another name", name)
		}
	}
}

// whyRefused says why dsfarm's agent will not run a launchable, or nothing.
func (l *Launchable) whyRefused() string {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(l.Location)), ":")
	switch {
	case l.Mistake != "":
		return l.Mistake
	case l.Type == Exec || l.Type.IsContainer():
		return ""
	case l.Type != Hoist:
		return "only a P2 preparer runs the type " + string(l.Type)
	case l.Version != nil:
		return "only a P2 preparer looks up a version; give a location in its place"
	case !slices.Contains(urlSchemes, scheme) && !strings.Contains(scheme, "${{"):
		return "its location is not a URL that the agent fetches; start it with https://, http:// or file://"
	}
	return ""
}
