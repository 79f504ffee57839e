// Package kube turns Kubernetes' DaemonSets into specs. It does no I/O.
//
// It reads the YAML tree, and not Kubernetes' types. A ledger marks each node that a
// step consumes, so a field that no step knows, today's or a future one, is reported.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	maxDaemonSets = 100
	// maxWork bounds the bytes that one conversion makes, since references multiply them.
	maxWork = 4 * manifest.MaxBytes
	// itemWork is what each variable, file and mount counts for, beside its text.
	itemWork = 32
)

// Spec is one converted DaemonSet.
type Spec struct {
	ID types.SetID
	// Text is valid, and starts with the notes as comments.
	Text  []byte
	Notes []Note
}

// Convert returns a spec for each DaemonSet in the files or, if only is not empty, for the one with that id.
func Convert(files []File, only types.SetID) ([]Spec, error) {
	objects, err := readObjects(files)
	if err != nil {
		return nil, err
	}
	sets := slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.kind != daemonSet })
	ids, err := setIDs(sets)
	switch {
	case err != nil:
		return nil, err
	case len(sets) == 0:
		return nil, fmt.Errorf("found %s and no DaemonSet; convert reads only those", cmp.Or(words.Some(names(objects)), "no object"))
	case only != "" && !slices.Contains(ids, only):
		return nil, fmt.Errorf("no DaemonSet is named %s; choose one of %s", shown(string(only)), words.All(ids))
	}
	var specs []Spec
	for i, set := range sets {
		if only != "" && only != ids[i] {
			continue
		}
		converted, err := newConverter(objects, set, ids[i]).convert()
		if err != nil {
			return nil, err
		}
		specs = append(specs, converted)
	}
	return specs, nil
}

func names(objects []*object) (all []string) {
	for _, o := range objects {
		all = append(all, o.String())
	}
	return all
}

// setIDs puts the namespace before a name that several DaemonSets have.
func setIDs(sets []*object) (ids []types.SetID, err error) {
	if len(sets) > maxDaemonSets {
		return nil, fmt.Errorf("there are %d DaemonSets, and the limit is %d; split the file", len(sets), maxDaemonSets)
	}
	for _, set := range sets {
		id := types.SetID(set.name)
		if slices.ContainsFunc(sets, func(o *object) bool { return o != set && o.name == set.name }) {
			id = types.SetID(cmp.Or(set.namespace, defaultNamespace)+"-") + id
		}
		if err = types.CheckName(set.name); err == nil && slices.Contains(ids, id) {
			err = fmt.Errorf("there are two of %s; keep one", set)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", set.file, document.InField("metadata.name", set.node, err))
		}
		ids = append(ids, id)
	}
	return ids, nil
}

const defaultNamespace = "default"

// A converter converts one DaemonSet.
type converter struct {
	objects []*object
	set     *object
	ledger  ledger
	notes   notebook
	work    int
	out     specOut

	// root is the DaemonSet, template is its pod's, and pod is the template's spec.
	root, template, pod field
	// data holds the ConfigMaps and Secrets that have been read.
	data    map[*object]*data
	volumes map[string]*volume
}

func newConverter(objects []*object, set *object, id types.SetID) *converter {
	c := &converter{
		objects: objects, set: set, out: newSpecOut(id),
		ledger: ledger{uses: map[*yaml.Node]use{}},
		notes:  notebook{byWhy: map[string]*Note{}, seen: map[[2]string]bool{}},
		data:   map[*object]*data{}, volumes: map[string]*volume{},
	}
	c.root = c.fieldOf(set, "")
	c.template = c.root.get("spec", "template")
	c.pod = c.template.get("spec")
	// Nearly every note is about the pod's spec, so paths start there.
	c.pod.path = ""
	return c
}

func (c *converter) fieldOf(o *object, path string) field {
	f := field{node: o.node, path: path, file: o.file, ledger: &c.ledger}
	f.get("apiVersion").consume()
	f.get("kind").consume()
	return f
}

func (c *converter) namespace() string { return cmp.Or(c.set.namespace, defaultNamespace) }

// spend counts bytes against maxWork, and reports whether the conversion may go on.
func (c *converter) spend(f field, bytes int) bool {
	if c.work += bytes + itemWork; c.work > maxWork {
		f.fail(fmt.Errorf("with this the pod is far over a manifest's limit of %d KiB; move large files into an image or an artifact", manifest.MaxBytes>>10))
	}
	return c.ledger.err == nil
}

func (c *converter) convert() (Spec, error) {
	c.identity()
	c.kubernetesAPI()
	c.selection()
	c.tolerations()
	c.rollout()
	c.podSettings()
	c.probes(c.containers())
	c.judgeUsers()

	c.reportLeftovers(c.pod)
	c.pod.consume()
	c.reportLeftovers(c.root)
	for _, o := range c.objects {
		if o.kind != daemonSet && c.data[o] == nil {
			c.notes.add(Dropped, o.String(), "only a DaemonSet is converted, with the ConfigMaps that it uses")
		}
	}
	if c.ledger.err != nil {
		return Spec{}, c.ledger.err
	}
	converted, err := c.finish()
	if err != nil {
		return Spec{}, fmt.Errorf("%s: %s makes no valid spec: %w", c.set.file, c.set, err)
	}
	return converted, nil
}

func (c *converter) identity() {
	metadata := c.root.get("metadata")
	metadata.get("name").consume()
	c.template.get("metadata", "name").consume()
	switch namespace := metadata.get("namespace"); {
	case string(c.out.ID) != c.set.name:
		c.note(Changed, namespace, "another DaemonSet has the same name, so the id starts with the namespace")
	case namespace.text() != "":
		c.note(Dropped, namespace, onlyKubernetes)
	}
}

// ownLine is a place in the spec that was made, which the user has not seen.
var ownLine = regexp.MustCompile(`^(manifest: )?line \d+: `)

// finish checks the spec as apply would, and passes on what that warns of.
func (c *converter) finish() (Spec, error) {
	body, err := c.out.encode()
	if err != nil {
		return Spec{}, err
	}
	parsed, err := spec.Parse(c.out.id(), body, nil)
	if placed, ok := errors.AsType[*document.Error](err); ok {
		placed.Line = 0
	}
	if err == nil {
		err = checkRunnable(parsed.Manifest.Text)
	}
	if err != nil {
		return Spec{}, err
	}
	for _, warning := range parsed.Warnings {
		c.notes.add(ToDo, "", ownLine.ReplaceAllString(warning, ""))
	}
	notes := c.notes.sorted()
	text := append(header(c.set, notes), body...)
	if len(text) > kv.MaxValueBytes {
		return Spec{}, fmt.Errorf("with its comments it is over the limit of %d KiB; remove what the daemon does not need", kv.MaxValueBytes>>10)
	}
	return Spec{ID: c.out.id(), Text: text, Notes: notes}, nil
}

func checkRunnable(text string) error {
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		return err
	}
	if m.Refusal != nil {
		return m.Refusal
	}
	for _, l := range m.Launchables {
		if l.Mistake != "" {
			return fmt.Errorf("container %s: %s", shown(l.ID), l.Mistake)
		}
	}
	return nil
}
