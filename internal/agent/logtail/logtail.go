// Package logtail reads a file of output, with its rotated copies, as one stream.
package logtail

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// All is the number of lines that stands for every one.
const All = -1

// chunkBytes is one read, and the longest line that is held back for its end.
const chunkBytes = 64 << 10

// Reader follows one stream. Rotation renames path to path.1, and that to path.2.
type Reader struct {
	path string
	// files are oldest first, each at the next byte to read. An open file keeps
	// its inode from being given to a new one.
	files   []*os.File
	partial []byte
}

// Open returns a reader that starts some lines before the end.
func Open(path string, lines int) (*Reader, error) {
	files, err := openAll(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{path: path, files: files}
	if lines != All {
		if err := r.rewind(lines); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// openAll opens the newest first: a rotation meanwhile then shows a file twice,
// and skips none.
func openAll(path string) (files []*os.File, err error) {
	for _, suffix := range []string{"", ".1", ".2"} {
		file, err := os.Open(path + suffix)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			closeAll(files)
			return nil, err
		case indexOf(files, file) >= 0:
			closeAll([]*os.File{file})
		default:
			files = slices.Insert(files, 0, file)
		}
	}
	return files, nil
}

func indexOf(files []*os.File, wanted *os.File) int {
	info, err := wanted.Stat()
	return slices.IndexFunc(files, func(file *os.File) bool {
		other, errOther := file.Stat()
		return err == nil && errOther == nil && os.SameFile(info, other)
	})
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // only read from
	}
}

// rewind walks back from the end until it has passed a number of lines.
func (r *Reader) rewind(lines int) error {
	buffer, last := make([]byte, chunkBytes), true
	for i, file := range slices.Backward(r.files) {
		end, err := file.Seek(0, io.SeekEnd)
		for ; err == nil && end > 0; end -= min(end, chunkBytes) {
			chunk := buffer[:min(end, chunkBytes)]
			from := end - int64(len(chunk))
			if _, err := file.ReadAt(chunk, from); err != nil {
				return err
			}
			for at, b := range slices.Backward(chunk) {
				// The last byte ends a line, whatever it is.
				if b != '\n' && !last {
					continue
				}
				last = false
				lines--
				if lines < 0 {
					closeAll(r.files[:i])
					r.files = r.files[i:]
					_, err := file.Seek(from+int64(at)+1, io.SeekStart)
					return err
				}
			}
		}
		if err == nil {
			_, err = file.Seek(0, io.SeekStart)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Drain passes on each whole line that has been written since the last call,
// with its line break.
func (r *Reader) Drain(emit func(line []byte)) error {
	// Looking for newer files first means that the older ones are complete.
	if err := r.findNewer(); err != nil {
		return err
	}
	buffer := make([]byte, chunkBytes)
	for i, file := range r.files {
		if err := restartIfTruncated(file); err != nil {
			return err
		}
		for {
			n, err := file.Read(buffer)
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			r.split(buffer[:n], emit)
		}
		if i == len(r.files)-1 {
			closeAll(r.files[:i])
			r.files = r.files[i:]
		}
	}
	return nil
}

func (r *Reader) findNewer() error {
	now, err := openAll(r.path)
	known := 0
	for _, file := range r.files {
		known = max(known, indexOf(now, file)+1)
	}
	if known == 0 && len(r.files) > 0 {
		// Our file is gone. If it was deleted, the older ones are still there.
		known = countOlder(now, r.files[len(r.files)-1])
	}
	closeAll(now[:known])
	r.files = append(r.files, now[known:]...)
	return err
}

// countOlder counts the leading files that were last written before another was.
func countOlder(files []*os.File, than *os.File) (count int) {
	limit, err := than.Stat()
	for ; err == nil && count < len(files); count++ {
		if info, err := files[count].Stat(); err != nil || !info.ModTime().Before(limit.ModTime()) {
			break
		}
	}
	return count
}

func restartIfTruncated(file *os.File) error {
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < at {
		_, err = file.Seek(0, io.SeekStart)
	}
	return err
}

func (r *Reader) split(text []byte, emit func([]byte)) {
	for line := range bytes.Lines(text) {
		r.partial = append(r.partial, line...)
		if bytes.HasSuffix(line, []byte("\n")) || len(r.partial) >= chunkBytes {
			r.Flush(emit)
		}
	}
}

// Flush passes on a last line that has no line break yet.
func (r *Reader) Flush(emit func(line []byte)) {
	if len(r.partial) > 0 {
		emit(r.partial)
		r.partial = r.partial[:0]
	}
}

// Close closes the files.
func (r *Reader) Close() { closeAll(r.files) }
