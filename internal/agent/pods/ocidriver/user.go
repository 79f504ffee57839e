package ocidriver

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"

	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// maxUsersBytes is how much is read of an image's lists of users and of groups.
const maxUsersBytes = 1 << 20

// findUser returns whom a container runs as, in its own numbers.
func findUser(l driver.Launchable, img image.Image) (driver.Account, error) {
	return chooseUser(l, img.User, readInImage(img, "/etc/passwd"), readInImage(img, "/etc/group"))
}

// chooseUser takes the first of user, run_as and the image's user. As under P2, a docker
// launchable needs no run_as to run as its pod's user.
func chooseUser(l driver.Launchable, imageUser, passwd, group string) (driver.Account, error) {
	asked := l.Container.User.String()
	if asked == "" && (l.HasRunAs || l.Type == manifest.Docker && l.User.UID != 0) {
		return l.User, nil
	}
	asked = cmp.Or(asked, imageUser)
	if asked == "root" {
		asked = "0" // An image need not list it.
	}
	found, err := user.GetExecUser(cmp.Or(asked, "0"), nil, strings.NewReader(passwd), strings.NewReader(group))
	if err != nil {
		return driver.Account{}, fmt.Errorf("cannot run as %.64q in this image: %.200s; give user as numbers, such as 1000:1000", asked, err.Error())
	}
	account := driver.Account{Name: strconv.Itoa(found.Uid), UID: found.Uid, GID: found.Gid}
	for _, gid := range found.Sgids {
		account.Groups = append(account.Groups, uint32(gid))
	}
	return account, nil
}

// statInImage follows links as the container would. It also returns the file's path on the host.
func statInImage(img image.Image, path string) (onHost string, isFile bool, mode os.FileMode) {
	onHost, err := securejoin.SecureJoin(img.Root, path)
	if err != nil {
		return "", false, 0
	}
	info, err := os.Lstat(onHost)
	if err != nil {
		return "", false, 0
	}
	return onHost, info.Mode().IsRegular(), info.Mode()
}

// readInImage takes whatever is no readable file for an empty one.
func readInImage(img image.Image, path string) string {
	onHost, isFile, _ := statInImage(img, path)
	if !isFile {
		return ""
	}
	f, err := os.Open(onHost)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	text, _ := io.ReadAll(io.LimitReader(f, maxUsersBytes))
	return string(text)
}
