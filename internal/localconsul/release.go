package localconsul

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	releaseVersion     = "1.20.2"
	defaultReleasesURL = "https://releases.hashicorp.com"

	checksumsName = "consul_" + releaseVersion + "_SHA256SUMS"
	archiveName   = "consul_" + releaseVersion + "_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"

	maxChecksumsBytes = 1 << 20
	maxArchiveBytes   = 512 << 20
	downloadTimeout   = 15 * time.Minute
)

func releaseSource(baseURL string) source {
	folder := strings.TrimRight(cmp.Or(baseURL, defaultReleasesURL), "/") + "/consul/" + releaseVersion + "/"
	return source{
		name: "HashiCorp's release " + releaseVersion,
		install: func(ctx context.Context, dir string) (string, error) {
			archive, err := downloadChecked(ctx, folder)
			if err != nil {
				return "", err
			}
			path := filepath.Join(dir, "consul")
			return path, unpack(archive, path)
		},
	}
}

func downloadChecked(ctx context.Context, folder string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	checksums, err := download(ctx, folder, checksumsName, maxChecksumsBytes)
	if err != nil {
		return nil, err
	}
	want, ok := checksumOf(archiveName, string(checksums))
	if !ok {
		return nil, fmt.Errorf("%s does not list %s", checksumsName, archiveName)
	}
	archive, err := download(ctx, folder, archiveName, maxArchiveBytes)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); !strings.EqualFold(got, want) {
		return nil, fmt.Errorf("checksum mismatch: %s has SHA-256 %s, but %s says %q", archiveName, got, checksumsName, want)
	}
	return archive, nil
}

func checksumOf(name, checksums string) (string, bool) {
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
			return fields[0], true
		}
	}
	return "", false
}

func download(ctx context.Context, folder, name string, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, folder+name, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("download %s: %s", name, resp.Status)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("download %s: %w", name, err)
	}
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("download %s: larger than %d MiB", name, limit>>20)
	}
	return body, nil
}

func unpack(archive []byte, path string) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return fmt.Errorf("unpack %s: %w", archiveName, err)
	}
	binary, err := fs.ReadFile(files, "consul")
	if err != nil {
		return fmt.Errorf("unpack %s: %w", archiveName, err)
	}
	// A child forked while the file is open for writing would keep it open,
	// and running it would then fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, binary, 0o755)
}
