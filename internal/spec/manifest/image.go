package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const (
	maxImageBytes = 512
	digestPrefix  = "sha256:"
)

// Image is a reference to a container image.
type Image struct {
	// Name is the registry, the repository and any tag, as they were written.
	Name string
	// Digest is "sha256:" and 64 lower-case hex digits, or empty. It wins over a tag.
	Digest string
}

// String returns the reference as a registry's client takes it.
func (i Image) String() string {
	if i.Digest == "" {
		return i.Name
	}
	return i.Name + "@" + i.Digest
}

// ParseImage reads NAME, NAME:TAG, or either with @sha256:HEX after it. Its errors
// quote nothing, since people put logins in references.
func ParseImage(reference string) (Image, error) {
	var image Image
	var pinned bool
	image.Name, image.Digest, pinned = strings.Cut(strings.TrimSpace(reference), "@")
	image.Digest = strings.ToLower(image.Digest)
	sum, isSHA256 := strings.CutPrefix(image.Digest, digestPrefix)
	switch {
	case len(reference) > maxImageBytes:
		return Image{}, fmt.Errorf("it is over the limit of %d bytes; write a reference, such as registry.example/app:1.2", maxImageBytes)
	case strings.Contains(reference, "${{"):
		return Image{}, errors.New("an image takes no look-up; use overrides to give some nodes another")
	case strings.Contains(reference, "://"):
		return Image{}, errors.New("a reference has no scheme; start with the registry, as in registry.example/app:1.2")
	case pinned && (!isSHA256 || !sha256Hex.MatchString(sum)):
		return Image{}, errors.New("what follows the @ is no digest; write sha256: and 64 hex digits there")
	}
	if _, err := name.NewTag(image.Name); err != nil || strings.HasSuffix(image.Name, ":") {
		return Image{}, errors.New("this is no image's reference; write REGISTRY/NAME:TAG with the name in lower case, such as registry.example/app:1.2")
	}
	return image, nil
}

// image reads a reference, or P2's map of a name and a checksum.
func (r *reader) image(node *yaml.Node) (Image, error) {
	if node.Kind != yaml.MappingNode {
		reference, err := document.String(node)
		if err != nil {
			return Image{}, err
		}
		return ParseImage(reference)
	}
	var reference, sum string
	if err := r.fields(node, document.Table{"name": document.Into(&reference, document.String), "sha256": document.Into(&sum, checksum)}); err != nil {
		return Image{}, err
	}
	if reference == "" {
		return Image{}, errors.New("name is missing; write one, such as registry.example/app")
	}
	image, err := ParseImage(reference)
	switch {
	case err != nil || sum == "":
	case image.Digest != "" && image.Digest != digestPrefix+sum:
		err = errors.New("name and sha256 give different digests; keep one")
	default:
		image.Digest = digestPrefix + sum
	}
	return image, err
}

// Unpinned returns the fields that name a download or an image and give no digest for
// it, such as "artifacts.dist" and "launchables.main.image". With none, the manifest's
// text settles every byte that is fetched for the pod.
func (m *Manifest) Unpinned() (fields []string) {
	for _, a := range m.Artifacts {
		if a.SHA256 == "" && a.Sums == nil {
			fields = append(fields, "artifacts."+a.Name)
		}
	}
	for _, l := range m.Launchables {
		path := "launchables." + fieldName(l.ID)
		switch {
		case l.Type.IsContainer() && l.Container.Image.Digest == "":
			fields = append(fields, path+".image")
		case slices.Contains([]Type{Hoist, openContainer}, l.Type) && l.SHA256 == "":
			fields = append(fields, path+".location")
		}
	}
	return fields
}
