package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Type is a launchable_type. A manifest may name any.
type Type string

// The types that dsfarm's agent runs.
const (
	Exec  Type = "exec"
	Hoist Type = "hoist"
	OCI   Type = "oci"
	// Docker is P2's container. It is read into the same fields as OCI.
	Docker Type = "docker"
)

// openContainer is a type that only a P2 preparer runs.
const openContainer Type = "opencontainer"

// RestartPolicy says whether a process that exits is started again.
type RestartPolicy string

// The restart policies.
const (
	RestartAlways RestartPolicy = "always"
	RestartNever  RestartPolicy = "never"
)

const defaultRestartTimeout = time.Minute

// Launchable is one program of a pod.
type Launchable struct {
	ID   string
	Type Type
	// Mistake, unless empty, says why no agent can run this as it is written.
	// When it is empty and Type is one that an agent runs, ID and EntryPoints stay
	// inside any directory that they are joined to.
	Mistake string

	Env            map[string]string
	Cgroup         Cgroup
	RestartPolicy  RestartPolicy
	RestartTimeout time.Duration
	NoHaltOnUpdate bool
	// Preflight, unless nil, must succeed on the new files before the old process is touched.
	Preflight []string
	Reload    Reload
	// StopSignal, unless empty, goes to the main process alone, in place of TERM to all.
	StopSignal Signal

	// Command is an Exec's program and arguments, or what replaces a container's entry point.
	Command []string
	// Container is zero unless the Type is a container's.
	Container Container

	// Location is the URL of a Hoist's artifact.
	Location string
	// SHA256 is the artifact's checksum in lower-case hex, or empty.
	SHA256 string
	// EntryPoints is empty for the default, bin/launch, which may be missing.
	EntryPoints []string
	// DataOnly says that the artifact is meant to have no entry point.
	DataOnly                bool
	DigestLocation          string
	DigestSignatureLocation string
	// Version, unless nil, is P2's look-up in an artifact registry.
	Version *Version
}

// Version names an artifact in a P2 artifact registry.
type Version struct {
	ArtifactName string
	ID           string
	Tags         map[string]string
}

func (r *reader) launchables(node *yaml.Node) ([]Launchable, error) {
	if node.Kind != yaml.MappingNode {
		return nil, document.Mismatch(node, "a map from each launchable's name to its fields")
	}
	var all []Launchable
	for key, value := range document.Pairs(node) {
		l, err := r.launchable(key.Value, value)
		if err != nil {
			return nil, document.InField(fieldName(key.Value), key, err)
		}
		all = append(all, l)
	}
	slices.SortFunc(all, func(a, b Launchable) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

// fieldName returns a launchable's name as part of a field's path.
func fieldName(id string) string {
	if types.CheckName(id) != nil {
		return document.QuoteName(id)
	}
	return id
}

func (r *reader) launchable(id string, node *yaml.Node) (Launchable, error) {
	l := Launchable{ID: id, RestartPolicy: RestartAlways, RestartTimeout: defaultRestartTimeout}
	path := "launchables." + fieldName(id)
	var commandNode *yaml.Node
	err := r.fields(node, document.Table{
		"launchable_type": func(node *yaml.Node) error {
			name, err := text(node)
			l.Type = Type(name)
			return err
		},
		"env":                       document.Into(&l.Env, r.env),
		"cgroup":                    document.Into(&l.Cgroup, r.cgroup),
		"restart_policy":            document.Into(&l.RestartPolicy, r.restartPolicy),
		"restart_timeout":           document.Into(&l.RestartTimeout, r.restartTimeout),
		"no_halt_on_update":         document.Into(&l.NoHaltOnUpdate, r.boolean),
		"command":                   document.Keep(&commandNode),
		"preflight":                 newField(r, path+".preflight", &l.Preflight, command),
		"reload":                    newField(r, path+".reload", &l.Reload, reload),
		"stop_signal":               newField(r, path+".stop_signal", &l.StopSignal, signal),
		"location":                  document.Into(&l.Location, text),
		"sha256":                    document.Into(&l.SHA256, checksum),
		"entry_points":              document.Into(&l.EntryPoints, texts),
		"data_only":                 newField(r, path+".data_only", &l.DataOnly, document.Bool),
		"digest_location":           document.Into(&l.DigestLocation, text),
		"digest_signature_location": document.Into(&l.DigestSignatureLocation, text),
		"version":                   document.Into(&l.Version, r.version),

		// These are a container's, and wait until the type is known.
		"image": unused, "entrypoint": unused, "postStart": unused, "preStop": unused, "args": unused, "mounts": unused,
		"capabilities": unused, "privileged": unused, "host_pid": unused, "readonly_root": unused, "user": unused,
	})
	if err != nil {
		return l, err
	}
	if l.Type.IsContainer() {
		r.container(node, &l)
	}
	if commandNode != nil && l.Type != Exec && l.Type != OCI {
		r.warn(commandNode.Line, "command is ignored unless launchable_type is exec or oci")
	} else if commandNode != nil && l.Type == Exec {
		if l.Command, err = command(commandNode); err != nil {
			return l, document.InField("command", commandNode, err)
		}
	}
	if err := l.checkComplete(); err != nil {
		return l, err
	}
	if l.DataOnly && l.Type != Hoist {
		r.warn(node.Line, "data_only is ignored unless launchable_type is hoist")
	}
	r.checkArguments(node, path+".command", l.Command)
	r.checkArguments(node, path+".preflight", l.Preflight)
	r.checkArguments(node, path+".reload.command", l.Reload.Command)
	r.checkEnv(node, path+".env", l.Env)
	refused := l.Type == OCI && l.Mistake != ""
	l.Mistake = cmp.Or(l.Mistake, l.findMistake())
	if why := l.whyRefused(); why != "" && !refused {
		r.warn(node.Line, "dsfarm's agent cannot run launchable %s: %s", document.QuoteName(id), why)
	}
	r.warnIgnoredIn(node, &l)
	return l, nil
}

func (l *Launchable) checkComplete() error {
	hasVersion := l.Version != nil
	switch {
	case l.Type == "":
		return errors.New("launchable_type is missing; write exec, hoist or oci")
	case l.Type == Exec && len(l.Command) == 0:
		return errors.New("an exec launchable needs a command, such as [/usr/bin/logship, -v]")
	case l.Type != Hoist && l.Type != openContainer:
		return nil
	case l.Location == "" && !hasVersion:
		return errors.New("location is missing; give the URL of a .tar.gz")
	case l.Location != "" && hasVersion:
		return errors.New("both location and version are given; keep one")
	}
	return nil
}

// findMistake leaves a launchable that is meant for a P2 preparer to that preparer.
func (l *Launchable) findMistake() string {
	if l.Type == openContainer {
		return ""
	}
	if l.Type != Exec && l.Type != Hoist && !l.Type.IsContainer() {
		return fmt.Sprintf("launchable_type %s is not supported; use exec, hoist or oci", document.QuoteName(string(l.Type)))
	}
	if types.CheckName(l.ID) != nil {
		return "its name cannot be a directory's; use only letters, digits, '_', '.' and '-'"
	}
	if slices.ContainsFunc(l.EntryPoints, func(path string) bool { return !filepath.IsLocal(path) }) {
		return "an entry point is outside the artifact; write a relative path, such as bin/launch"
	}
	for name, value := range l.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return "an env name is blank or holds '=', or an entry holds a NUL; write NAME: value"
		}
	}
	return ""
}

func (r *reader) env(node *yaml.Node) (map[string]string, error) {
	env, err := textMap(node)
	if err != nil {
		return nil, err
	}
	for key, value := range document.Pairs(node) {
		if document.IsNull(value) {
			r.warn(key.Line, `an env entry has no value; write NAME: value, or NAME: "" for a blank one`)
		}
	}
	return env, nil
}

// version returns nil for a version with no id, which P2 takes as absent.
func (r *reader) version(node *yaml.Node) (*Version, error) {
	v := new(Version)
	err := r.fields(node, document.Table{
		"artifact_name": document.Into(&v.ArtifactName, text),
		"id":            document.Into(&v.ID, text),
		"tags":          document.Into(&v.Tags, textMap),
	})
	if v.ID == "" {
		v = nil
	}
	return v, err
}

func (r *reader) restartPolicy(node *yaml.Node) (RestartPolicy, error) {
	name, err := text(node)
	if RestartPolicy(name) == RestartNever {
		return RestartNever, err
	}
	if name != "" && RestartPolicy(name) != RestartAlways {
		r.warn(node.Line, "restart_policy is neither always nor never, and is taken as always")
	}
	return RestartAlways, err
}

func (r *reader) restartTimeout(node *yaml.Node) (time.Duration, error) {
	if spelled, err := text(node); spelled == "" {
		return defaultRestartTimeout, err
	}
	if timeout, err := document.Duration(node); err == nil {
		return timeout, nil
	}
	r.warn(node.Line, "restart_timeout is not a duration such as 45s, and is taken as 60s")
	return defaultRestartTimeout, nil
}

func command(node *yaml.Node) ([]string, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, `a list of the program and its arguments; for a shell, [/bin/sh, -c, "..."]`)
	}
	args, err := document.Strings(node)
	if err == nil && (len(args) == 0 || args[0] == "") {
		err = document.Errorf(node, "the command names no program; write one, such as [/usr/bin/logship, -v]")
	}
	return args, err
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func checksum(node *yaml.Node) (string, error) {
	sum := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(node.Value)), "sha256:")
	if !sha256Hex.MatchString(sum) {
		return "", document.Mismatch(node, "the 64 hex digits that sha256sum prints")
	}
	return sum, nil
}
