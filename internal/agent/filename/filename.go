// Package filename makes users' names fit in a file's.
package filename

import (
	"crypto/sha256"
	"fmt"
)

// Max is the kernel's limit on a file's name, in bytes.
const Max = 255

// Shorten returns name if it is no longer than limit. Otherwise a hash takes the
// place of its end, after a '+', which is in no pod's id or launchable's name.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	hash := fmt.Sprintf("+%x", sum[:8])
	return name[:limit-len(hash)] + hash
}

// Fit returns name and suffix as one file's name, with name shortened if need be.
func Fit(name, suffix string) string { return Shorten(name, Max-len(suffix)) + suffix }
