package logtail

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type stream struct {
	t    *testing.T
	path string
}

func (s stream) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s stream) write(text string) {
	file, err := os.OpenFile(s.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	s.must(err)
	_, err = file.WriteString(text)
	s.must(err)
	s.must(file.Close())
}

func (s stream) rotate(text string) {
	_ = os.Rename(s.path+".1", s.path+".2") // there may be none yet
	s.must(os.Rename(s.path, s.path+".1"))
	s.write(text)
}

func (s stream) open(lines int) *Reader {
	r, err := Open(s.path, lines)
	s.must(err)
	s.t.Cleanup(r.Close)
	return r
}

func (s stream) want(r *Reader, want string) {
	s.t.Helper()
	var got strings.Builder
	s.must(r.Drain(func(line []byte) { got.Write(line) }))
	if got.String() != want {
		s.t.Errorf("got %.80q, want %.80q", got.String(), want)
	}
}

func TestATailReachesIntoRotatedFiles(t *testing.T) {
	s, long := stream{t, filepath.Join(t.TempDir(), "main.log")}, strings.Repeat("x", 2*chunkBytes+5)+"\n"
	s.write("one\ntw")
	s.rotate("o\n" + long)
	s.rotate("four\n")
	for lines, want := range map[int]string{
		0: "", 1: "four\n", 2: long + "four\n", 3: "two\n" + long + "four\n", 9: "one\ntwo\n" + long + "four\n", All: "one\ntwo\n" + long + "four\n",
	} {
		s.want(s.open(lines), want)
	}
}

func TestFollowingLosesAndRepeatsNothing(t *testing.T) {
	s := stream{t, filepath.Join(t.TempDir(), "main.log")}
	s.write("old\n")
	r := s.open(0)
	s.write("a\nb")
	s.want(r, "a\n")
	s.write("b")
	s.rotate("b\nc\n")
	s.rotate("d\n")
	s.want(r, "bbb\nc\nd\n")
	s.want(r, "")
	s.rotate("e\n")
	s.rotate("f\n")
	s.rotate("a long line\n")
	s.want(r, "e\nf\na long line\n")
	s.must(os.Truncate(s.path, 0))
	s.write("h\n")
	s.want(r, "h\n")
}
