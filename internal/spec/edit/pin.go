package edit

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxMentions bounds the work for one image, since the spec is parsed again for each mention.
const maxMentions = 200

var errSignedPin = errors.New("a signed manifest has an image with no digest, and adding one would break the signature; write the digest into the manifest, and sign it again")

// Pinned adds a digest to each image that has none, in the manifest and the overrides.
func Pinned(digestOf func(image string) (string, error)) Change {
	return func(spec Spec) ([]byte, error) {
		now := splitImages(spec.Parsed)
		if now.signedAndUnpinned {
			return nil, errSignedPin
		}
		for {
			at := slices.IndexFunc(now.images, func(i manifest.Image) bool { return i.Digest == "" })
			if at < 0 {
				return spec.Value, nil
			}
			name := now.images[at].Name
			digest, err := digestOf(name)
			if err != nil {
				return nil, err
			}
			if spec.Value, now, err = pin(spec, now, manifest.Image{Name: name, Digest: digest}); err != nil {
				return nil, err
			}
		}
	}
}

// pin tries the digest after each mention of an image, and keeps it where it pins that image.
func pin(spec Spec, now split, image manifest.Image) ([]byte, split, error) {
	text, ending, err := decode(spec.Value)
	if err != nil {
		return nil, now, err
	}
	// JSON may escape a slash.
	mention := regexp.MustCompile(`(` + strings.ReplaceAll(regexp.QuoteMeta(image.Name), "/", `\\*/`) + `)(?:[\s"',}\\]|$)`)
	// Going backwards keeps the earlier offsets true.
	for _, at := range slices.Backward(mention.FindAllStringSubmatchIndex(text, maxMentions)) {
		candidate := text[:at[3]] + "@" + image.Digest + text[at[3]:]
		parsed, err := spec.Parse(ending.encode(candidate))
		if err != nil {
			continue
		}
		if next := splitImages(parsed); next.onlyPins(image, now) {
			text, now = candidate, next
		}
	}
	if slices.Contains(now.images, manifest.Image{Name: image.Name}) {
		return nil, now, fmt.Errorf("%s cannot be pinned without changing something else, as happens when a YAML anchor shares it; write @%s after it yourself", image.Name, image.Digest)
	}
	return ending.encode(text), now, nil
}

// split is a spec's meaning in two parts: its images, and all else.
type split struct {
	images            []manifest.Image
	signedAndUnpinned bool
	rest              rc.Spec
}

func splitImages(spec rc.Spec) split {
	s := split{rest: meaning(spec)}
	s.rest.Manifest, s.rest.Overrides = s.takeImages(spec.Manifest.Text), nil
	for _, o := range spec.Overrides {
		s.rest.Overrides = append(s.rest.Overrides, types.Override{When: o.When, Manifest: s.takeImages(o.Manifest.Text)})
	}
	return s
}

// takeImages notes a valid manifest's images, and returns the rest of it for comparing.
func (s *split) takeImages(text string) types.Manifest {
	m, _ := manifest.Parse([]byte(text))
	signed := manifest.IsSigned(text)
	for _, l := range m.Launchables {
		if image := l.Container.Image; image.Name != "" {
			s.images = append(s.images, image)
			s.signedAndUnpinned = s.signedAndUnpinned || signed && image.Digest == ""
		}
	}
	root, err := document.Parse([]byte(text))
	if signed || err != nil {
		return types.Manifest{Text: text}
	}
	if launchables := child(root, "launchables"); launchables != nil {
		for _, l := range document.Pairs(launchables) {
			if image := child(l, "image"); image != nil {
				*image = *textNode("")
			}
		}
	}
	return types.Manifest{Text: mapping{}.spell(root)}
}

// onlyPins reports whether s differs from old, and only by this image's digest.
func (s split) onlyPins(image manifest.Image, old split) bool {
	sameOrPinned := func(was, is manifest.Image) bool {
		return is == was || is == image && was == manifest.Image{Name: image.Name}
	}
	return !slices.Equal(old.images, s.images) && slices.EqualFunc(old.images, s.images, sameOrPinned) &&
		reflect.DeepEqual(s.rest, old.rest)
}
