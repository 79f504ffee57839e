package secrets

import (
	"bufio"
	"errors"
	"io"
	"os"
)

// maxBlotBytes is the longest line that is masked in one piece.
const maxBlotBytes = 1 << 20

// Blot writes a star over each byte of a file that Hide would hide. The file keeps
// its size, so this works on a full disk, and whoever follows the file keeps their place.
func (m Mask) Blot(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(m.blot(f), f.Sync(), f.Close())
}

func (m Mask) blot(f *os.File) error {
	lines := bufio.NewReaderSize(f, maxBlotBytes)
	for offset := int64(0); ; {
		line, err := lines.ReadSlice('\n')
		text := string(line)
		for i, hide := range m.covers(text) {
			if hide {
				line[i] = '*'
			}
		}
		if string(line) != text {
			if _, err := f.WriteAt(line, offset); err != nil {
				return err
			}
		}
		offset += int64(len(line))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
