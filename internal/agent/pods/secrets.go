package pods

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// secretStore is the file with the agent's own copy of a pod's secrets.
func (root rootDir) secretStore(id types.PodID) string {
	return root.path("secrets", filename.Fit(string(id), ".json"))
}

// setUpSecrets makes the stores' folder, and empties it of all that is not one of these pods'.
func (root rootDir) setUpSecrets(states []*podState) error {
	if err := folder.MakeOwn(root.path("secrets"), 0o700); err != nil {
		return err
	}
	return folder.RemoveOthers(root.path("secrets"), func(entry fs.DirEntry) bool {
		return slices.ContainsFunc(states, func(s *podState) bool { return filepath.Base(root.secretStore(s.Wanted.ID)) == entry.Name() })
	})
}

// readSecrets gives a release that is being prepared the values that the sources have now.
func (p *pod) readSecrets(ctx context.Context, r *release) error {
	if len(r.source.Secrets) == 0 {
		return nil
	}
	values, err := p.runner.cfg.Secrets.Read(ctx, r.source.Secrets)
	if err == nil {
		r.Secrets, err = p.keepSecrets(values)
	}
	return err
}

func (p *pod) keepSecrets(values secrets.Values) (secrets.Edition, error) {
	var applied secrets.Edition
	p.locked(func() {
		if r := p.state.Current; r != nil {
			applied = r.Secrets
		}
	})
	return p.secrets.Keep(values, applied)
}

// lookUpSecret gives the value of secrets.NAME or secret_files.NAME.
func (p *pod) lookUpSecret(r *release, name lookup.Name) (string, error) {
	values := p.secrets.Values(r.Secrets)
	text := values.Text(name.Key)
	switch {
	case values == nil:
		return "", fmt.Errorf("the agent's copy of the secrets in %s is lost, and they have yet to be read again", p.runner.root.secretStore(p.id))
	case name.Kind == lookup.SecretFile:
		return p.secretFilesOf(r).path(name.Key), nil
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s holds a NUL byte, so it is not text; look up secret_files.%s", name, name.Key)
	}
	return text, nil
}

// secretFilesOf returns the place of the files that each hold one of r's secrets.
func (p *pod) secretFilesOf(r *release) fileTree { return p.filesOf(r) + "-secrets" }

func (p *pod) writeSecretFiles(r *release) error {
	var files []manifest.File
	for name, value := range p.secrets.Values(r.Secrets) {
		files = append(files, manifest.File{Name: name, Content: string(value), Mode: 0o400, Secret: true})
	}
	return p.secretFilesOf(r).write(files, r.writer())
}

// hide takes the pod's secrets, past and present, out of a text that is to be published.
func (p *pod) hide(text string) string { return p.secrets.Mask().Hide(text) }

// hideIn is hide for an error.
func (p *pod) hideIn(err error) error { return errors.New(p.hide(err.Error())) }

// excerpt makes the output of one of r's commands fit to publish.
func (p *pod) excerpt(output string, r *release) string {
	if r.unresolved != nil {
		return "" // What to hide is not known.
	}
	return excerpt(output, r.Manifest.Manifest, p.secrets.Mask())
}

// hasLostSecrets reports whether the agent no longer knows what the current release was given.
func (p *pod) hasLostSecrets() bool {
	r := p.state.Current
	return r != nil && r.Secrets != "" && p.secrets.Values(r.Secrets) == nil
}

// deleteUnmaskableLogs is for a stopped pod.
func (p *pod) deleteUnmaskableLogs() error {
	if p.hasLostSecrets() {
		return p.runner.root.logs().RemoveFiles(p.id)
	}
	return nil
}

// forgetSecrets deletes the store of a pod that has stopped for good. Its logs may be
// retained, and nothing could mask them later, so each is masked first, or else deleted.
func (p *pod) forgetSecrets() error {
	if mask := p.secrets.Mask(); !mask.IsZero() {
		paths, err := p.runner.root.logs().AllFiles(p.id)
		for _, path := range paths {
			if mask.Blot(path) != nil {
				err = errors.Join(err, folder.Remove(path))
			}
		}
		if folder.IgnoreAbsent(err) != nil {
			return err
		}
	}
	return p.secrets.Delete()
}
