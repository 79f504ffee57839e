package host

import (
	"context"
	"crypto/sha256"
	"fmt"

	"golang.org/x/sys/unix"
)

// Place names one folder in one boot of one machine. A copy of the folder has
// another, even at the same path in a clone of the machine's disk.
type Place string

// ReadPlace returns the place of dir.
func ReadPlace(ctx context.Context, dir string) (Place, error) {
	boot, err := bootID(ctx)
	if err != nil {
		return "", fmt.Errorf("read the boot id: %w", err)
	}
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return "", fmt.Errorf("look at %s: %w", dir, err)
	}
	sum := sha256.Sum256(fmt.Appendln(nil, boot, stat.Dev, stat.Ino))
	return Place(fmt.Sprintf("%x", sum[:8])), nil
}
