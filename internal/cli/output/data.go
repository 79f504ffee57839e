package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Data prints a value as YAML if that is the format, and otherwise as JSON. Both
// have the names and the order of the value's JSON.
func (p *Printer) Data(value any) error {
	if p.part != nil {
		p.part.Data = value
		return nil
	}
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := escapeData(buffer.Bytes())
	if p.format == YAML {
		var err error
		text, err = toYAML(text)
		if err != nil {
			return err
		}
	}
	_, err := p.w.Write(text)
	return err
}

// escapeData escapes what the encoders leave raw. It occurs only in double quotes.
func escapeData(text []byte) []byte {
	raw := func(r rune) bool { return r != '\n' && (words.Unsafe(r) || r == 0xFFFE || r == 0xFFFF) }
	if !bytes.ContainsFunc(text, raw) {
		return text
	}
	var out bytes.Buffer
	for _, r := range string(text) {
		if raw(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes()
}

func toYAML(jsonText []byte) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(jsonText, &document); err != nil {
		return nil, err
	}
	restyle(&document)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return escapeData(out.Bytes()), err
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z/][\w ./=,-]*$`)
	// oldBoolean matches the words that YAML 1.1 reads as true or false.
	oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

func restyle(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || plainText.MatchString(node.Value) && !oldBoolean.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}
