package logtail

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
)

// Labelled returns a line as it is shown: whole, and after its stream's name, if it has one.
func Labelled(stream string, line []byte) string {
	if stream == "" {
		return string(line)
	}
	return "[" + stream + "] " + strings.TrimSuffix(string(line), "\n") + "\n"
}

// Last returns what Read gives, up to a number of bytes that the streams share
// equally. cut is set if the start of one is left out. Secrets are masked before that.
func (p Pod) Last(ctx context.Context, limit int) (text []byte, cut bool, err error) {
	streams := map[string][]byte{}
	shorten := func(stream string, limit int) {
		if all := streams[stream]; len(all) > limit {
			streams[stream], cut = lastLines(all, limit), true
		}
	}
	err = p.Read(ctx, func(stream string, line []byte) {
		streams[stream] = append(streams[stream], Labelled(stream, line)...)
		shorten(stream, limit)
	}, ctx.Err)
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		shorten(stream, limit/len(streams))
		text = append(text, streams[stream]...)
	}
	return text, cut, err
}

// lastLines returns the whole lines among the last bytes of a longer text, or else
// those bytes.
func lastLines(text []byte, limit int) []byte {
	if _, rest, _ := bytes.Cut(text[len(text)-limit-1:], []byte("\n")); len(rest) > 0 {
		return rest
	}
	return text[len(text)-limit:]
}
