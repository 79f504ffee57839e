package artifact

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// These are from section 3.1 of the .xz file format.
const (
	xzAlignment      = 4
	xzMaxHeaderBytes = 1024
	xzSizeFlags      = 0xc0
	xzLZMA2          = "\x21\x01"
)

// newXZReader first looks wherever a block could start, since package xz has no
// limit of its own, and takes as much memory as any block's header asks for.
func newXZReader(ctx context.Context, download *io.SectionReader) (io.Reader, error) {
	scan := bufio.NewReaderSize(&meter{ctx: ctx, from: io.NewSectionReader(download, 0, download.Size()), limit: download.Size()}, 64<<10)
	for {
		ahead, err := scan.Peek(xzMaxHeaderBytes)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case len(ahead) < xzAlignment:
			return xz.NewReader(bufio.NewReader(download))
		case xzDictionaryBytes(ahead) > maxWindowBytes:
			return nil, errWindow
		}
		_, _ = scan.Discard(xzAlignment) // They have been peeked at.
	}
}

// xzDictionaryBytes is zero unless data starts with the header of an LZMA2 block.
func xzDictionaryBytes(data []byte) int64 {
	end, flags := int(data[0])*xzAlignment, data[1]
	if end == 0 || flags&^xzSizeFlags != 0 || len(data) < end+crc32.Size || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return 0
	}
	filter := data[2:end]
	for range bits.OnesCount8(flags) {
		_, n := binary.Uvarint(filter)
		filter = filter[max(n, 0):]
	}
	if len(filter) <= len(xzLZMA2) || string(filter[:len(xzLZMA2)]) != xzLZMA2 {
		return 0
	}
	size, _ := lzma.DecodeDictCap(filter[len(xzLZMA2)]) // The decoder refuses what this does.
	return size
}
