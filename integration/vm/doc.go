// Package vm tests the shipped units under a live systemd and cgroup v2, in
// qemu with no network. `make test-vm` builds the image and runs it.
package vm
