package farmconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const maxFileBytes = 64 << 10

// A secretDir is the config file's directory, where relative paths start.
type secretDir string

// secret returns the one line, blank lines and # comments aside, of the file that node names.
func (dir secretDir) secret(node *yaml.Node) (string, error) {
	name, err := trimmed(node)
	if err != nil {
		return "", err
	}
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(string(dir), name)
	}
	data, err := readFile(path)
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, dir.advice(name, err))
	}
	text, err := document.Text(data)
	if err != nil {
		return "", fmt.Errorf("in that file: %w", err)
	}
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return "", errors.New("that file is empty; put the secret in it")
	}
	if len(lines) > 1 {
		return "", fmt.Errorf("that file has %d lines; keep only the secret, on one line", len(lines))
	}
	return lines[0], nil
}

func (dir secretDir) advice(name string, err error) string {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "let the farm's user read it"
	case secretLike.MatchString(name):
		return "if this is the secret itself, put it in a file and write that file's path here"
	case strings.HasPrefix(name, "~") || strings.Contains(name, "$"):
		return "~ and $ are not expanded, so write the full path"
	case filepath.IsAbs(name):
		return "write the path of a file that holds the secret"
	}
	return fmt.Sprintf("write the path of a file that holds the secret (a relative path starts at %s)", dir)
}

// readFile reads a small file. Its errors leave out the path.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file is over the limit of %d KiB", maxFileBytes>>10)
	}
	return data, nil
}

func unreadable(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}
