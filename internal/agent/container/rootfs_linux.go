package container

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

const mounterName = "dsfarm-mounter"

func init() {
	if len(os.Args) > 1 && os.Args[0] == mounterName {
		fmt.Fprintln(os.Stderr, mountRootAndBecome(os.Args[1:]))
		os.Exit(1)
	}
}

// mountRootFirst makes a command that starts in a bundle see the bundle's root file system.
// That is mounted in a new namespace, so the host never has the mount.
func mountRootFirst(cmd *exec.Cmd) {
	cmd.Path, cmd.Args = proc.Self, append([]string{mounterName}, cmd.Args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	if attr, uid, gid := cmd.SysProcAttr, os.Geteuid(), os.Getegid(); uid != 0 {
		// The ids stay as they are, so the runtime acts as it does when it is called from outside.
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		// The overlay keeps these, and works with them.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN}
	}
}

// mountRootAndBecome returns only if it fails.
func mountRootAndBecome(args []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep the container's mounts from the host: %w", err)
	}
	// Without volatile, a container's end would wait for the whole disk to be synced.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile", imageLink, upperName, workName)
	if os.Geteuid() != 0 {
		options += ",userxattr"
	}
	if err := unix.Mount("overlay", Rootfs, "overlay", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mount an overlay, which needs Linux 5.12 and a root on a file system such as ext4 or XFS: %w", err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", args[0], syscall.Exec(args[0], args, os.Environ()))
}
