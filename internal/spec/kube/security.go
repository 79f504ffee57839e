package kube

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

func (c *converter) security(f field, l *launchableOut) {
	pod := c.pod.get("securityContext")
	// inherited returns the container's setting, or else the pod's.
	inherited := func(name string) field {
		if own := f.get(name); own.present() {
			return own
		}
		return pod.get(name)
	}
	if user := inherited("runAsUser"); user.present() {
		l.User = scalar(strconv.Itoa(user.count()))
		if group := inherited("runAsGroup"); group.present() {
			l.User += scalar(":" + strconv.Itoa(group.count()))
		}
		if user.count() != 0 {
			inherited("runAsNonRoot").consume()
		}
	}
	inherited("runAsNonRoot").consumeIf("false")
	l.Privileged, l.ReadonlyRoot, l.HostPID = f.get("privileged").flag(), f.get("readOnlyRootFilesystem").flag(), c.pod.get("hostPID").flag()
	f.get("allowPrivilegeEscalation").consumeIf(strconv.FormatBool(l.Privileged))
	f.get("procMount").consumeIf("Default")
	if profile := inherited("seccompProfile").get("type"); l.Privileged {
		profile.consumeIf("Unconfined")
	} else {
		profile.consumeIf("RuntimeDefault")
	}
	for _, added := range f.get("capabilities", "add").items() {
		switch name, known := manifest.ParseCapability(added.text()); {
		case known:
			l.Capabilities = append(l.Capabilities, name)
		case strings.EqualFold(added.text(), "ALL"):
			l.Capabilities = manifest.AllCapabilities()
		default:
			c.note(Dropped, added, "Linux has no capability %s", shown(added.text()))
		}
	}
	slices.Sort(l.Capabilities)
	l.Capabilities = slices.Compact(l.Capabilities)
}

// judgeUsers tells of what an agent would refuse: a pod's files have one owner beside root.
func (c *converter) judgeUsers() {
	var users []scalar
	for _, l := range c.out.Manifest.Launchables {
		if uid, _, _ := strings.Cut(string(l.User), ":"); uid != "" && uid != "0" && !slices.Contains(users, l.User) {
			users = append(users, l.User)
		}
	}
	if slices.Sort(users); len(users) > 1 {
		c.notes.add(ToDo, "", "the containers run as "+words.Some(users)+", and a pod can have only one user beside root; give them the same one, or split the pod")
	}
}
