package manifest

import (
	"cmp"
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Container is what an OCI or a Docker launchable has beyond the fields of every type.
// The launchable's Command, unless nil, replaces the image's entry point and its arguments.
type Container struct {
	Image Image
	// Args, unless nil, replaces the image's arguments.
	Args   []string
	Mounts []Mount
	// Capabilities are added to the usual ones. They are sorted.
	Capabilities []Capability
	Privileged   bool
	HostPID      bool
	ReadonlyRoot bool
	User         User
	// PostStart and PreStop, unless nil, are commands to run inside the container.
	PostStart []string
	PreStop   []string
}

// IsContainer reports whether launchables of this type have a Container.
func (t Type) IsContainer() bool { return t == OCI || t == Docker }

// ociFields are those that P2's docker launchables lack.
var ociFields = []string{"args", "mounts", "capabilities", "privileged", "host_pid", "readonly_root", "user"}

func (r *reader) containerFields(l *Launchable) document.Table {
	c := &l.Container
	if l.Type == Docker {
		return document.Table{
			"image":      document.Into(&c.Image, r.image),
			"entrypoint": document.Into(&l.Command, entrypoint),
			"postStart":  document.Into(&c.PostStart, hook),
			"preStop":    document.Into(&c.PreStop, hook),
		}
	}
	return document.Table{
		"image":         document.Into(&c.Image, r.image),
		"command":       document.Into(&l.Command, command),
		"args":          document.Into(&c.Args, document.Strings),
		"mounts":        document.Into(&c.Mounts, mounts),
		"capabilities":  document.Into(&c.Capabilities, capabilities),
		"privileged":    document.Into(&c.Privileged, document.Bool),
		"host_pid":      document.Into(&c.HostPID, document.Bool),
		"readonly_root": document.Into(&c.ReadonlyRoot, document.Bool),
		"user":          document.Into(&c.User, user),
		"postStart":     document.Into(&c.PostStart, hook),
		"preStop":       document.Into(&c.PreStop, hook),
	}
}

// container reads the fields that a launchable's table leaves for when its type is known.
func (r *reader) container(node *yaml.Node, l *Launchable) {
	c, table := &l.Container, r.containerFields(l)
	for key, value := range document.Pairs(node) {
		if read := table[key.Value]; read != nil && !document.IsNull(value) {
			if err := read(value); err != nil {
				r.spoil(l, value, key.Value, err)
			}
		}
	}
	switch {
	case l.Mistake != "":
	case c.Image.Name == "":
		r.spoil(l, node, "image", errors.New("it is missing; give a reference, such as registry.example/app:1.2"))
	case c.Image.Digest == "":
		r.warn(node.Line, "the image of %s has no digest, so nodes that pull it at different times may run different images; apply --pin stores the digest", document.QuoteName(l.ID))
	}
	r.checkArguments(node, "launchables."+fieldName(l.ID)+".args", c.Args)
}

// spoil notes a malformed field of a container. Unlike other new fields it is not
// ignored, since the container would then run with no mounts, or as another user.
// A Docker launchable may still suit a P2 preparer, so it is no refusal there.
func (r *reader) spoil(l *Launchable, node *yaml.Node, field string, why error) {
	placed, _ := errors.AsType[*document.Error](document.InField(field, node, why))
	l.Mistake = cmp.Or(l.Mistake, fmt.Sprintf("%s: %v", placed.Field, placed.Err))
	if l.Type == OCI {
		r.refuseField(node, "launchables."+fieldName(l.ID)+"."+field, why)
	}
}

// entrypoint takes an empty list as none, as P2 does.
func entrypoint(node *yaml.Node) ([]string, error) {
	if node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return nil, nil
	}
	return command(node)
}

func hook(node *yaml.Node) (args []string, err error) {
	if node.Kind != yaml.MappingNode {
		return nil, document.Mismatch(node, "{exec: {command: [PROGRAM, ARGUMENT]}}")
	}
	err = document.Fields(node, document.Table{"exec": func(node *yaml.Node) error {
		return document.Fields(node, document.Table{"command": document.Into(&args, entrypoint)})
	}})
	return args, err
}
