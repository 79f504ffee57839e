#!/usr/bin/env bash
# Usage: build-image.sh SUITE DIR
# Writes DIR/vmlinuz and DIR/disk.img: a small Debian of that suite, from the
# mirror that apt uses on this machine, or from $DEBIAN_MIRROR.
set -euo pipefail
suite=$1 dir=$2
PATH=$PATH:/usr/sbin:/sbin

die() { echo "$*" >&2 && exit 1; }

[ "$(id -u)" = 0 ] || die "Building the image needs root: run sudo $0 $suite $dir"
command -v mmdebstrap >/dev/null || die "Building the image needs mmdebstrap."
# shellcheck disable=SC2016
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
[ -n "$mirror" ] || die "apt knows no Debian mirror: run apt-get update, or set DEBIAN_MIRROR."
# mmdebstrap does not read this machine's apt settings, and this one goes with its mirror.
check_expiry=true
eval "$(apt-config shell check_expiry Acquire::Check-Valid-Until/b)"

mkdir -p "$dir"
work=$(mktemp -d "$dir/work.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

# In a namespace of its own, no mount outlives a build that is cut short.
# The kernel has NVMe and ext4 built in, so it needs no initrd.
INITRD=No unshare --mount mmdebstrap --quiet --variant=essential --architectures=amd64 \
	--include=systemd,systemd-sysv,linux-image-cloud-amd64,mount,procps,runc,crun \
	--aptopt="Acquire::Check-Valid-Until \"$check_expiry\"" \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	"$suite" "$root" "deb $mirror $suite main"

# With no udev and few units, an emulated processor boots in seconds.
systemd=$root/etc/systemd
for unit in getty.target timers.target {serial-getty@,modprobe@,ldconfig}.service \
	systemd-udevd{.service,-control.socket,-kernel.socket,-varlink.socket} \
	systemd-{udev-trigger,logind,modules-load,sysusers,firstboot,hwdb-update,journal-catalog-update}.service; do
	ln -sf /dev/null "$systemd/system/$unit"
done
mkdir -p "$systemd/system.conf.d" "$systemd/system/systemd-journald.service.d" "$systemd/system/multi-user.target.wants"
printf '[Manager]\nDefaultTimeoutStartSec=900\n' >"$systemd/system.conf.d/slow.conf"
printf '[Service]\nWatchdogSec=0\n' >"$systemd/system/systemd-journald.service.d/slow.conf"
echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
echo unnamed >"$root/etc/hostname"
echo '127.0.0.1 localhost' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
echo 'dsfarm:x:900:900::/:/usr/sbin/nologin' >>"$root/etc/passwd"
echo 'dsfarm:x:900:' >>"$root/etc/group"

cat >"$systemd/system/test-shell.service" <<'UNIT'
[Unit]
Description=A shell for the test on the second serial port

[Service]
ExecStart=/bin/bash -c 'exec <>/dev/ttyS1 >&0 2>&0; stty raw -echo; echo shell is ready; cat | bash'
UNIT
ln -s ../test-shell.service "$systemd/system/multi-user.target.wants/"

install -m 644 "$root"/boot/vmlinuz-* "$dir/vmlinuz"
mke2fs -q -t ext4 -d "$root" "$work/disk.img" 2G >/dev/null
chmod 644 "$work/disk.img"
mv "$work/disk.img" "$dir/"
