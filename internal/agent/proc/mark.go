package proc

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"strings"
)

// Mark is a number that a process passes on to all that it starts. The zero
// Mark is none.
//
// It is kept as the soft limit on file locks, which Linux has not enforced since
// 2.4. A daemon that forks away, closes its files, changes its user and
// overwrites its environment still has that limit, and anyone can read it.
type Mark uint64

// A mark is markTag, then a hash of the family, then a hash of the member.
const (
	markTag    = 1 << 62
	familyBits = 40
	memberBits = 22
)

// NewMark returns the mark of one member of a family.
func NewMark(family, member string) Mark {
	hash := func(text string, bits int) Mark {
		sum := sha256.Sum256([]byte(text))
		return Mark(binary.BigEndian.Uint64(sum[:]) >> (64 - bits))
	}
	return markTag | hash(family, familyBits)<<memberBits | hash(member, memberBits)
}

// InFamily reports whether m is the mark of any member of a family.
func (m Mark) InFamily(family string) bool {
	return m>>memberBits == NewMark(family, "")>>memberBits
}

func readMark(pid int) Mark {
	limits, _ := readFile(pid, "limits") // What cannot be read has no mark.
	_, rest, _ := strings.Cut(string(limits), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	n, err := strconv.ParseUint(soft, 10, 64)
	if err != nil || n/markTag != 1 {
		return 0
	}
	return Mark(n)
}
