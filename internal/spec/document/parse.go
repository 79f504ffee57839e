package document

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// MaxDepth is how deeply maps and lists may nest.
const MaxDepth = 64

// ErrEmpty means that the input holds nothing but space and comments.
var ErrEmpty = errors.New("the value is empty")

// ErrSecondDocument is the cause of an Error whose line starts a second YAML document.
var ErrSecondDocument = errors.New("a second document starts here; keep one, and store the other under its own key")

var errTooDeep = fmt.Errorf("nesting is deeper than the limit of %d levels", MaxDepth)

// Parse reads one YAML or JSON document and returns its content. The tree has
// line numbers, and no aliases, anchors, merge keys or comments. Scalars keep
// their spelling, and repeated keys are kept for the caller to judge.
func Parse(data []byte) (*yaml.Node, error) {
	roots, err := parse(data, false)
	if err != nil {
		return nil, err
	}
	return roots[0], nil
}

// ParseAll is Parse for a file that may hold several documents. It leaves out empty ones.
func ParseAll(data []byte) ([]*yaml.Node, error) { return parse(data, true) }

func parse(data []byte, several bool) ([]*yaml.Node, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, ErrEmpty
	}
	bare, mayBeJSON := bareJSON(text)
	var jsonErr error
	if mayBeJSON {
		jsonErr = checkJSON(bare)
		if jsonErr == nil || several && isJSONStream(bare) {
			return parseJSON(bare)
		}
	}
	roots, err := parseYAML(text, several)
	if err != nil {
		if jsonErr != nil && jsonObjectStart.Match(bare) {
			return nil, jsonErr
		}
		return nil, err
	}
	return resolve(roots, text)
}

func parseYAML(text string, several bool) ([]*yaml.Node, error) {
	// yaml.v3 refuses the directive for 1.2, whose syntax it reads.
	text = version12.ReplaceAllString(text, "${1}1.1")
	roots, err := documents(text, several)
	if err != nil && !errors.Is(err, ErrEmpty) && strings.Contains(text, "\t") {
		// yaml.v3 refuses a tab on a line that holds nothing or a comment.
		// Such a tab inside a block of text is content, so this is a retry.
		if retried, retryErr := documents(idleIndent.ReplaceAllString(text, "$1"), several); retryErr == nil || errors.Is(retryErr, ErrEmpty) {
			if !slices.ContainsFunc(retried, hasBlockText) {
				return retried, retryErr
			}
		}
	}
	return roots, err
}

func hasBlockText(node *yaml.Node) bool {
	return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || slices.ContainsFunc(node.Content, hasBlockText)
}

func documents(text string, several bool) (roots []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && roots == nil:
			return nil, ErrEmpty
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case len(doc.Content) == 0, IsNull(doc.Content[0]) && doc.Content[0].Value == "":
			continue
		case roots != nil && !several:
			return nil, &Error{Line: doc.Line, Err: ErrSecondDocument}
		}
		roots = append(roots, doc.Content[0])
	}
}

var (
	version12    = regexp.MustCompile(`\A((?:#.*\n|\n)*%YAML +)1\.2`)
	idleIndent   = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|$)`)
	yamlMessage  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	tabIndent    = regexp.MustCompile(`(?m)^ *\t[ \t]*\S`)
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// pastingSlips explain the errors that text copied from a page or a terminal raises.
var pastingSlips = []struct {
	cause  string
	shape  *regexp.Regexp
	advice string
}{
	{"alphabetic or numeric", regexp.MustCompile(`(?m)[-:,\[] *\* *($|[,\]#])`), `YAML reads a bare * as an alias; write "*"`},
	{"cannot start any token", regexp.MustCompile("(?m)^```"), "found a Markdown code fence; remove the ``` lines"},
	{"control characters", regexp.MustCompile(`[^\P{Cc}\t\n\x{85}]`), "found a control character; remove it"},
	{"", regexp.MustCompile(`(?m)^[ -]*[\w.-]+:\x{a0}`), "a no-break space follows the colon; use an ordinary space"},
}

// syntaxError rewords an error from yaml.v3. Only the one about an unknown
// anchor quotes the input, and `password: *secret` raises it.
func syntaxError(err error, text string) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // Zero when the message names no line.
	cause := parts[2]
	if alias := unknownAlias.FindStringSubmatch(cause); alias != nil {
		line = lineAt(text, max(0, strings.Index(text, "*"+alias[1])))
		return &Error{Line: line, Err: errors.New("an alias names no anchor; put text that starts with * in quotes")}
	}
	if strings.Contains(cause, "exceeded max depth") {
		return &Error{Line: line, Err: errTooDeep}
	}
	if strings.Contains(cause, "tab character") || strings.Contains(cause, "cannot start any token") {
		for _, at := range tabIndent.FindAllStringIndex(text, 1) {
			if tabLine := lineAt(text, at[0]); tabLine <= line+1 || strings.Contains(cause, "tab character") {
				return &Error{Line: tabLine, Err: errors.New("YAML cannot be indented with tabs; use spaces")}
			}
		}
	}
	for _, slip := range pastingSlips {
		if at := slip.shape.FindStringIndex(text); at != nil && strings.Contains(cause, slip.cause) {
			return &Error{Line: lineAt(text, at[0]), Err: errors.New(slip.advice)}
		}
	}
	// yaml.v3 names no line when it is the first.
	return &Error{Line: max(1, line), Err: fmt.Errorf("not valid YAML (%s); check the indentation and quotes from here on", cause)}
}
