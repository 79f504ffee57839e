// Package farmconfig reads farm.yaml, the file that says where a farm sends its alerts.
//
// No error from this package repeats a value from the file: any of them may be a secret in the wrong place.
package farmconfig

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
)

// Config is a farm's configuration. The zero Config is that of an empty file.
type Config struct {
	// Senders holds each destination once: those directly under alerts, then the routes'.
	Senders []Sender
	Routing alertbook.Routing
	// NodesDown is zero unless the file has that section.
	NodesDown NodesDown
	// ExternalURL is where people reach the farm's pages, with no trailing slash. It may be empty.
	ExternalURL string
}

// Load reads the file at path, and the secret files that it names. It contacts nothing.
func Load(path string) (*Config, error) {
	config, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("config %s: %w", path, err)
	}
	return config, nil
}

func load(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	root, err := document.Parse(data)
	if errors.Is(err, document.ErrEmpty) {
		return &Config{}, nil
	}
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	var config Config
	err = fields(root, document.Table{
		"alerts":       func(alerts *yaml.Node) error { return config.alerts(alerts, secretDir(dir)) },
		"external_url": document.Into(&config.ExternalURL, externalURL),
	})
	return &config, err
}

// secretLike matches a run as long as a routing key or a webhook's token, and longer than any word of a field's name.
var secretLike = regexp.MustCompile(`[A-Za-z0-9]{20}|://|hooks\.`)

// fields is document.Fields, whose errors quote unknown names, for maps where a secret may stand in place of a name.
func fields(node *yaml.Node, table document.Table) error {
	if node.Kind != yaml.MappingNode {
		return document.Mismatch(node, "a map of name: value")
	}
	for key := range document.Pairs(node) {
		if _, known := table[key.Value]; known {
			continue
		}
		if _, inFile := table[key.Value+"_file"]; inFile {
			return document.Errorf(key, "%s is a secret and cannot be written here; put it in a file, and name that in %[1]s_file", key.Value)
		}
		if _, isSection := sections[key.Value]; isSection {
			return document.Errorf(key, "%s is in the wrong place; indent it one level under alerts", key.Value)
		}
		if secretLike.MatchString(key.Value) {
			return document.Errorf(key, "a field's name looks like a secret or a URL; write name: value, and keep secrets in files")
		}
	}
	return document.Fields(node, table)
}

func externalURL(node *yaml.Node) (string, error) {
	text, err := document.String(node)
	text = strings.TrimSpace(text)
	if err != nil || text == "" {
		return "", err
	}
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", len(strings.Fields(text)) > 1:
		return "", errors.New("this is not an http or https URL; write one such as https://dsfarm.example.com")
	case strings.Contains(text, "@"):
		return "", errors.New("the URL goes into every alert, so it cannot hold a user or password; remove them")
	case strings.ContainsAny(text, "?#"):
		return "", errors.New("page paths are added to the URL, so it cannot hold a ? or #; remove that part")
	}
	return strings.TrimRight(u.String(), "/"), nil
}
