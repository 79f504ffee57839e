// Package manifest reads a pod's manifest: P2's format, plus what docs/pods.md adds to it.
//
// It accepts what P2 accepts, so that a live tree can be taken over, and turns
// what P2 would ignore into warnings. No error or warning quotes a value
// under config or env.
package manifest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// MaxBytes is the limit on a manifest's text.
const MaxBytes = 256 << 10

var errTooLarge = fmt.Errorf("the manifest is over the limit of %d KiB; move large files into an artifact", MaxBytes>>10)

// Manifest is everything that a node needs to run a pod, with defaults filled in.
type Manifest struct {
	types.Manifest

	// Values is what a farm added for one node, and Base is the revision without it.
	Values Values
	Base   types.Revision

	// RunAs is empty when the manifest names no user. P2 then uses the pod's id.
	RunAs string
	// Launchables is sorted by ID.
	Launchables []Launchable
	// Init names the launchables that must succeed, in this order, before the others start.
	Init []string
	// Artifacts, Files and Secrets are sorted by name.
	Artifacts []Artifact
	Files     []File
	Secrets   []Secret
	// Services are in the order written.
	Services []Service
	// Config is the YAML for CONFIG_PATH. It is "{}\n" when there is no config.
	Config []byte
	Status Status
	// Limits is resource_limits.cgroup, for the whole pod.
	Limits                 Cgroup
	TerminationGracePeriod time.Duration

	// newUnits says that a number has a unit that P2 does not know.
	newUnits bool

	// Labels is the keys of the node's labels that are looked up, sorted.
	Labels []string
	// Arches, unless nil, is the only architectures that the artifacts have checksums for.
	Arches []Arch
	// templates holds the texts that Resolve changes, and configValues what they take from config.
	templates    map[placedText]lookup.Template
	configValues map[string]string
	// frame is what StartsLike compares of the text.
	frame types.Revision

	// Warnings are things that are accepted but look like mistakes.
	Warnings []string
	// Refusal, unless nil, is the first of them that is an error in a new spec.
	Refusal error
}

// Cgroup holds resource limits. Zero is no limit.
type Cgroup struct {
	MilliCPUs   int64
	MemoryBytes int64
}

// Parse reads a manifest from YAML or JSON, which may be PGP clearsigned. The
// signature is not verified. The result's Text is text, byte for byte.
func Parse(text []byte) (*Manifest, error) {
	values, own, err := CutValues(text)
	if err != nil {
		return nil, err
	}
	if len(own) > MaxBytes {
		return nil, errTooLarge
	}
	var r reader
	root, err := r.document(own)
	if err != nil {
		return nil, err
	}
	m, err := r.manifest(root)
	if err != nil {
		return nil, err
	}
	m.Text, m.Values, m.Revision = string(text), values, values.Revision(m.Base)
	return m, nil
}

// FromNode reads a manifest that is a map inside a tree from document.Parse,
// and renders it as YAML for Text. It drops repeated keys from the tree.
func FromNode(node *yaml.Node) (*Manifest, error) {
	if leastSize(node, 0) > MaxBytes {
		return nil, errTooLarge
	}
	m, err := new(reader).manifest(node)
	if err != nil {
		return nil, err
	}
	text, err := Render(node)
	if err != nil {
		return nil, err
	}
	// A node sees only the text. Were its revision to differ from the map's,
	// no pod would ever count as updated.
	switch again, err := Parse(text); {
	case errors.Is(err, errTooLarge):
		return nil, err
	case err != nil || again.Revision != m.Revision:
		return nil, errUnwritable
	}
	m.Text = string(text)
	return m, nil
}

func (r *reader) document(data []byte) (*yaml.Node, error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	if text, err = r.unsign(text); err != nil {
		return nil, err
	}
	root, err := document.Parse([]byte(text))
	var at *document.Error
	if errors.Is(err, document.ErrSecondDocument) && errors.As(err, &at) {
		// P2 reads the first document only.
		if lines := strings.SplitAfterN(text, "\n", at.Line); len(lines) == at.Line {
			r.warn(at.Line, "a second document starts here and is ignored")
			return document.Parse([]byte(strings.Join(lines[:at.Line-1], "")))
		}
	}
	return root, err
}
