package kube

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	indent       = 2
	commentWidth = 100
)

// The types here have a spec's fields, in the order in which a person would write them.

type specOut struct {
	ID           scalar      `yaml:"id"`
	NodeName     scalar      `yaml:"node_name,omitempty"`
	NodeSelector *scalar     `yaml:"node_selector,omitempty"`
	NodeAffinity []scalar    `yaml:"node_affinity,omitempty"`
	Tolerations  []scalar    `yaml:"tolerations,omitempty,flow"`
	Rollout      rolloutOut  `yaml:"rollout"`
	Manifest     manifestOut `yaml:"manifest"`
}

type rolloutOut struct {
	MaxUnavailable bare `yaml:"max_unavailable"`
	MinReady       bare `yaml:"min_ready,omitempty"`
	Paused         bool `yaml:"paused,omitempty"`
}

type manifestOut struct {
	ID          scalar                      `yaml:"id"`
	Ports       []int                       `yaml:"ports,omitempty,flow"`
	Status      *statusOut                  `yaml:"status,omitempty"`
	GracePeriod int                         `yaml:"termination_grace_period"`
	Limits      limitsOut                   `yaml:"resource_limits,omitempty"`
	Init        []scalar                    `yaml:"init,omitempty,flow"`
	Launchables map[scalar]*launchableOut   `yaml:"launchables"`
	Config      map[scalar]scalar           `yaml:"config,omitempty"`
	Secrets     map[scalar]inline[placeOut] `yaml:"secrets,omitempty"`
	Files       map[scalar]fileOut          `yaml:"files,omitempty"`
}

type statusOut struct {
	Port         int      `yaml:"port,omitempty"`
	Host         scalar   `yaml:"host,omitempty"`
	TCP          bool     `yaml:"tcp,omitempty"`
	HTTP         bool     `yaml:"http,omitempty"`
	Path         scalar   `yaml:"path,omitempty"`
	Command      []scalar `yaml:"command,omitempty,flow"`
	Interval     bare     `yaml:"interval,omitempty"`
	Timeout      bare     `yaml:"timeout,omitempty"`
	Failures     int      `yaml:"failures,omitempty"`
	StartPeriod  bare     `yaml:"start_period,omitempty"`
	RestartAfter bare     `yaml:"restart_after,omitempty"`
}

type limitsOut struct {
	Cgroup cgroupOut `yaml:"cgroup,omitempty,flow"`
}

type cgroupOut struct {
	CPUs   bare `yaml:"cpus,omitempty"`
	Memory bare `yaml:"memory,omitempty"`
}

type launchableOut struct {
	Type         manifest.Type         `yaml:"launchable_type"`
	Image        scalar                `yaml:"image"`
	Command      []scalar              `yaml:"command,omitempty"`
	Args         []scalar              `yaml:"args,omitempty"`
	Env          map[scalar]scalar     `yaml:"env,omitempty"`
	Mounts       []inline[mountOut]    `yaml:"mounts,omitempty"`
	Cgroup       cgroupOut             `yaml:"cgroup,omitempty,flow"`
	User         scalar                `yaml:"user,omitempty"`
	Capabilities []manifest.Capability `yaml:"capabilities,omitempty,flow"`
	Privileged   bool                  `yaml:"privileged,omitempty"`
	HostPID      bool                  `yaml:"host_pid,omitempty"`
	ReadonlyRoot bool                  `yaml:"readonly_root,omitempty"`
	StopSignal   scalar                `yaml:"stop_signal,omitempty"`
	PostStart    hookOut               `yaml:"postStart,omitempty,flow"`
	PreStop      hookOut               `yaml:"preStop,omitempty,flow"`
}

type hookOut struct {
	Exec struct {
		Command []scalar `yaml:"command"`
	} `yaml:"exec"`
}

type mountOut struct {
	Source   scalar `yaml:"source"`
	Target   scalar `yaml:"target"`
	Readonly bool   `yaml:"readonly,omitempty"`
}

type placeOut struct {
	Consul scalar `yaml:"consul"`
}

type fileOut struct {
	Mode    bare   `yaml:"mode"`
	Content scalar `yaml:"content"`
}

// MarshalYAML writes only the content of a file that has the default mode.
func (f fileOut) MarshalYAML() (any, error) {
	if f.Mode == "" {
		return f.Content, nil
	}
	type fields fileOut
	return fields(f), nil
}

// inline is a map that is written on one line.
type inline[T any] struct {
	Fields T `yaml:",inline"`
}

func (i inline[T]) MarshalYAML() (any, error) {
	node := new(yaml.Node)
	err := node.Encode(i.Fields)
	node.Style = yaml.FlowStyle
	return node, err
}

// bare is a number, an amount or a duration that the conversion made, which needs no quotes.
type bare string

func (b bare) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(b)}, nil
}

// scalar is a user's text, which reads back byte for byte.
type scalar string

var (
	plainText = regexp.MustCompile(`^(--?)?[A-Za-z/]([\w./=:,@+-]*[\w/])?$`)
	typedWord = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func (s scalar) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: string(s), Style: yaml.DoubleQuotedStyle}
	switch text := string(s); {
	case !utf8.ValidString(text):
		node.Tag, node.Value, node.Style = "!!binary", base64.StdEncoding.EncodeToString([]byte(text)), yaml.TaggedStyle
	case plainText.MatchString(text) && !typedWord.MatchString(text):
		node.Style = 0
	case fitsABlock(text):
		node.Style = yaml.LiteralStyle
	}
	return node, nil
}

// fitsABlock reports whether text has lines, and yaml.v3 can write it after a | unharmed.
func fitsABlock(text string) bool {
	return strings.Contains(text, "\n") && !strings.ContainsAny(text[:1], " \t\n") && !strings.HasSuffix(text, "\n\n") &&
		!strings.Contains(text, "\ufeff") && words.SafeLines(text) == text
}

func newSpecOut(id types.SetID) specOut {
	return specOut{ID: scalar(id), Manifest: manifestOut{
		ID: scalar(id), Launchables: map[scalar]*launchableOut{}, Config: map[scalar]scalar{},
		Secrets: map[scalar]inline[placeOut]{}, Files: map[scalar]fileOut{},
	}}
}

func (s *specOut) id() types.SetID { return types.SetID(s.ID) }

func (s *specOut) encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(indent)
	if err := encoder.Encode(s); err != nil {
		return nil, err
	}
	err := encoder.Close()
	// The encoder leaves the controls of text's direction as they are. They are all in double quotes.
	return []byte(words.SafeLines(out.String())), err
}

// header returns the comments that a spec starts with.
func header(set *object, notes []Note) []byte {
	var out bytes.Buffer
	out.WriteString("# Converted from Kubernetes' " + set.String() + ".\n")
	for i, n := range notes {
		if i == 0 || n.Level != notes[i-1].Level {
			title := n.Level.String()
			out.WriteString("#\n# " + strings.ToUpper(title[:1]) + title[1:] + ":\n")
		}
		line := "# -"
		for word := range strings.FieldsSeq(n.Text()) {
			if len(line)+len(word) >= commentWidth && len(line) > len("# -") {
				out.WriteString(line + "\n")
				line = "#  "
			}
			line += " " + word
		}
		out.WriteString(line + "\n")
	}
	return append(out.Bytes(), '\n')
}
