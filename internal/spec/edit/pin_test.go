package edit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func digestOfName(image string) (string, error) {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image))), nil
}

const (
	onNode    = "node_name: a\n"
	signedOne = onNode + "manifest: |\n  -----BEGIN PGP SIGNED MESSAGE-----\n  Hash: SHA256\n\n  id: p\n  launchables: {main: {launchable_type: oci, image: %s}}\n" +
		"  -----BEGIN PGP SIGNATURE-----\n\n  AAAA\n  -----END PGP SIGNATURE-----\n"
)

var someDigest = "@sha256:" + strings.Repeat("a", 64)

func TestPinningAddsDigestsAndNothingElse(t *testing.T) {
	// Each image that must gain its digest is in «».
	marked := regexp.MustCompile(`«(.*?)»`)
	for name, text := range map[string]string{
		"comments and namesakes": onNode + `manifest:
  id: p # was r.example/app:1
  config: {image: r.example/app:1}
  launchables:
    main:
      launchable_type: oci
      image: «r.example/app:1» # not r.example/app:1 for ever
      env: {IMAGE: r.example/app:1}
    twin: {launchable_type: oci, image: "«r.example/app:1»"}
    bare: {launchable_type: oci, image: '«app»'}
    tail: {launchable_type: oci, image: «r.example/app»}
    done: {launchable_type: oci, image: r.example/app:1` + someDigest + "}\n",
		"overrides": onNode + `manifest: {id: p, launchables: {main: {launchable_type: oci, image: «r.example/app:1»}}}
overrides:
  - {when: gpu, manifest: {launchables: {main: {image: «r.example/app:1-gpu»}}}}
  - {when: big, manifest: {config: {big: true}}}
  - when: odd
    manifest: |
      id: p # r.example/odd:2
      launchables: {main: {launchable_type: oci, image: «r.example/odd:2»}}
`,
		"an anchor between images": onNode + "manifest: {id: p, launchables: {a: {launchable_type: oci, image: &i «r.example/app:1»}, b: {launchable_type: oci, image: *i}}}\n",
		"P2's JSON":                `{"node_name":"a","manifest":"id: p\nlaunchables:\n  main:\n    launchable_type: docker\n    image:\n      name: «r.example\/app»\n"}`,
		"CRLF":                     "node_name: a\r\nmanifest:\r\n  id: p\r\n  launchables:\r\n    main:\r\n      launchable_type: oci\r\n      image: «r.example/app:1»\r\n",
		"no last newline":          onNode + "manifest:\n  id: p\n  launchables:\n    main:\n      launchable_type: oci\n      image: «r.example/app:1»",
		"no image":                 "\ufeff" + onNode + "manifest: {id: p}\n",
		"signed with its digest":   fmt.Sprintf(signedOne, "r.example/app"+someDigest),
	} {
		want := marked.ReplaceAllStringFunc(text, func(image string) string {
			image = strings.Trim(image, "«»")
			digest, _ := digestOfName(strings.ReplaceAll(image, `\`, ""))
			return image + "@" + digest
		})
		got, err := Pinned(digestOfName)(parseSpec(t, []byte(marked.ReplaceAllString(text, "$1"))))
		if string(got) != want || err != nil {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", name, err, got, want)
		}
	}
}

func TestPinningRefuses(t *testing.T) {
	digestOf := func(image string) (string, error) {
		if image != "r.example/app" {
			return "", errors.New("no such image")
		}
		return digestOfName(image)
	}
	for want, text := range map[string]string{
		"would break the signature": fmt.Sprintf(signedOne, "r.example/app"),
		"a YAML anchor shares it":   onNode + "manifest: {id: p, config: {v: &i r.example/app}, launchables: {a: {launchable_type: oci, image: *i}}}\n",
		"no such image":             onNode + "manifest: {id: p, launchables: {a: {launchable_type: oci, image: r.example/other}}}\n",
	} {
		if _, err := Pinned(digestOf)(parseSpec(t, []byte(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
