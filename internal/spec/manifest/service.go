package manifest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxServices   = 16
	maxTags       = 32
	maxMetaKeys   = 32
	maxDrainDelay = 10 * time.Minute
	// maxServiceTextBytes is Consul's limit on a meta value, and ours on a tag too.
	maxServiceTextBytes = 512
)

// Service is something that a pod offers through Consul's catalog.
type Service struct {
	Name string
	Port int
	Tags []string
	Meta map[string]string
	// DrainDelay is how long the pod runs on after the service has left.
	DrainDelay time.Duration
}

func (s Service) equal(other Service) bool {
	return s.Name == other.Name && s.Port == other.Port && s.DrainDelay == other.DrainDelay &&
		slices.Equal(s.Tags, other.Tags) && maps.Equal(s.Meta, other.Meta)
}

func services(node *yaml.Node) ([]Service, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, "a list, such as [{name: edge, port: 8080}]")
	}
	if len(node.Content) > maxServices {
		return nil, fmt.Errorf("there are %d, and the limit is %d; tell some apart by tags instead", len(node.Content), maxServices)
	}
	all, err := document.List(node, service)
	for i, s := range all {
		if slices.ContainsFunc(all[:i], func(earlier Service) bool { return strings.EqualFold(earlier.Name, s.Name) && earlier.Port == s.Port }) {
			return nil, document.Errorf(node.Content[i], "%s is listed twice with port %d; keep one", s.Name, s.Port)
		}
	}
	return all, err
}

func service(node *yaml.Node) (s Service, err error) {
	err = document.Fields(node, document.Table{
		"name":        document.Into(&s.Name, serviceName),
		"port":        document.Into(&s.Port, port),
		"tags":        document.Into(&s.Tags, tags),
		"meta":        document.Into(&s.Meta, serviceMeta),
		"drain_delay": document.Into(&s.DrainDelay, drainDelay),
	})
	if err == nil && (s.Name == "" || s.Port == 0) {
		err = document.Errorf(node, "a service needs a name and a port; write both, as in {name: edge, port: 8080}")
	}
	return s, err
}

var (
	dnsLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?$`)
	metaKey  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)
)

func serviceName(node *yaml.Node) (string, error) {
	name, err := document.String(node)
	switch {
	case err != nil:
	case !dnsLabel.MatchString(name):
		err = document.Mismatch(node, "a name for DNS: up to 63 letters and digits, with '-' or '_' between them")
	case strings.EqualFold(name, "consul"):
		err = errors.New("that is the name of Consul's own servers; choose another")
	}
	return name, err
}

func tags(node *yaml.Node) ([]string, error) {
	if node.Kind == yaml.SequenceNode && len(node.Content) > maxTags {
		return nil, fmt.Errorf("there are %d, and the limit is %d; remove some", len(node.Content), maxTags)
	}
	return document.List(node, serviceText)
}

func serviceMeta(node *yaml.Node) (map[string]string, error) {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxMetaKeys {
		return nil, fmt.Errorf("there are %d keys, and the limit is %d; remove some", len(node.Content)/2, maxMetaKeys)
	}
	meta := map[string]string{}
	return meta, document.Entries(node, func(key, value *yaml.Node) (err error) {
		switch name := key.Value; {
		case !metaKey.MatchString(name):
			return document.Errorf(key, "Consul refuses the key %s; use up to 128 letters, digits, '_' and '-'", document.QuoteName(name))
		case strings.HasPrefix(name, "consul-"), strings.HasPrefix(name, "dsfarm_"):
			return document.Errorf(key, "keys that start with consul- or dsfarm_ are reserved; rename %s", document.QuoteName(name))
		}
		meta[key.Value], err = serviceText(value)
		return document.InField(key.Value, value, err)
	})
}

func serviceText(node *yaml.Node) (string, error) {
	text, err := document.String(node)
	if len(text) > maxServiceTextBytes {
		err = document.Errorf(node, "the text is over the limit of %d bytes; shorten it", maxServiceTextBytes)
	}
	return text, err
}

func drainDelay(node *yaml.Node) (time.Duration, error) {
	d, err := document.Duration(node)
	if d > maxDrainDelay {
		err = fmt.Errorf("%s is over the limit of %s; write less", d, maxDrainDelay)
	}
	return d, err
}
