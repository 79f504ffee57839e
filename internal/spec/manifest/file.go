package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxFiles        = 64
	maxFileDepth    = 4
	defaultFileMode = 0o644
)

// File is a file that the agent writes for a pod.
type File struct {
	// Name is a relative path that stays inside any folder that it is joined to.
	Name    string
	Content string
	Mode    fs.FileMode
	// Secret says that Content looks up a secret's value.
	Secret bool
}

func files(node *yaml.Node) ([]File, error) {
	all, err := named(node, maxFiles, checkFileName, file)
	for _, folder := range all {
		for _, f := range all {
			if strings.HasPrefix(f.Name, folder.Name+"/") {
				return nil, fmt.Errorf("%s is both a file and the folder of %s; rename one", folder.Name, f.Name)
			}
		}
	}
	return all, err
}

func checkFileName(name string) error {
	segments := strings.Split(name, "/")
	for _, segment := range segments {
		if err := checkPlainName(segment); err != nil || len(segments) > maxFileDepth {
			return fmt.Errorf("write a relative path of up to %d parts, such as conf.d/app.conf, and in each %w", maxFileDepth, checkPlainName(""))
		}
	}
	return nil
}

func file(name string, node *yaml.Node) (f File, err error) {
	f = File{Name: name, Mode: defaultFileMode}
	if node.Kind == yaml.ScalarNode {
		f.Content, err = text(node)
		return f, err
	}
	var content *yaml.Node
	err = document.Fields(node, document.Table{"content": document.Keep(&content), "mode": document.Into(&f.Mode, fileMode)})
	if content == nil {
		return f, errors.New("the file has no text; that goes after a |, or in {content: TEXT, mode: 0644}")
	}
	if err != nil {
		return f, err
	}
	f.Content, err = text(content)
	return f, document.InField("content", content, err)
}

// fileMode reads digits as chmod does, whether or not they start with a zero.
func fileMode(node *yaml.Node) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(node.Value, "0o"), 8, 9)
	if err != nil || mode&0o400 == 0 {
		return 0, document.Mismatch(node, "an octal mode that lets the owner read, such as 0644 or 0755")
	}
	return fs.FileMode(mode), nil
}
