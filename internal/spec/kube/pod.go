package kube

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// defaultGraceSeconds is Kubernetes'. It is always written, since dsfarm's is an hour.
const defaultGraceSeconds = 30

func (c *converter) podSettings() {
	out := &c.out.Manifest
	out.GracePeriod = defaultGraceSeconds
	if grace := c.pod.get("terminationGracePeriodSeconds"); grace.present() {
		out.GracePeriod = max(1, grace.count())
	}
	out.Limits.Cgroup = c.cgroup(c.pod.get("resources"))
	c.pod.get("restartPolicy").consumeIf("Always")
	c.pod.get("hostIPC").consumeIf("false")
	c.pod.get("shareProcessNamespace").consumeIf("false")
	c.pod.get("hostUsers").consumeIf("true")
	c.pod.get("dnsPolicy").consumeIf("Default")
	if network := c.pod.get("hostNetwork"); !network.flag() {
		c.note(Changed, network, "the pod uses the node's network, so whatever it listens on can be reached there, and the cluster's names and policies are gone")
	}
}

const needsAPI = "the daemon probably needs Kubernetes' own API or its kubelet, and dsfarm has neither; check that it can run without them"

func (c *converter) kubernetesAPI() {
	token := c.pod.get("automountServiceAccountToken")
	refused := token.present() && !token.flag()
	if token.flag() {
		c.note(ToDo, token, needsAPI)
	}
	for _, name := range []string{"serviceAccountName", "serviceAccount"} {
		switch account := c.pod.get(name); {
		case account.text() == "":
		case refused || account.text() == "default":
			c.note(Dropped, account, onlyKubernetes)
		default:
			c.note(ToDo, account, needsAPI)
		}
	}
}

// A container is one of the pod's, once it is converted.
type container struct {
	field
	env environment
	// ports holds those that have names.
	ports map[string]int
}

// containers converts them all, and returns those that keep running, the pod's own first.
func (c *converter) containers() (running []container) {
	for _, f := range c.pod.get("containers").items() {
		running = append(running, c.container(f))
	}
	if running == nil {
		c.root.get("spec").fail(errors.New("there are no containers; list them under template.spec.containers"))
	}
	for _, f := range c.pod.get("initContainers").items() {
		converted := c.container(f)
		if policy := f.get("restartPolicy"); policy.present() && policy.node.Value == "Always" {
			c.note(Changed, policy, "a sidecar starts after every step of init, and stops together with the other launchables")
			running = append(running, converted)
		} else {
			c.out.Manifest.Init = append(c.out.Manifest.Init, scalar(f.required("name")))
		}
	}
	slices.Sort(c.out.Manifest.Ports)
	c.out.Manifest.Ports = slices.Compact(c.out.Manifest.Ports)
	return running
}

func (c *converter) container(f field) container {
	name := f.required("name")
	if c.out.Manifest.Launchables[scalar(name)] != nil {
		f.fail(fmt.Errorf("two containers are named %s; rename one", shown(name)))
	}
	l := &launchableOut{Type: manifest.OCI, Image: scalar(f.required("image")), Env: map[scalar]scalar{}}
	c.out.Manifest.Launchables[scalar(name)] = l
	if _, err := manifest.ParseImage(string(l.Image)); err != nil {
		f.get("image").fail(err)
	}
	env := c.environment(f)
	for name, value := range env {
		l.Env[scalar(name)] = c.spell(value)
	}
	l.Command, l.Args = c.arguments(f.get("command"), env), c.arguments(f.get("args"), env)
	l.Mounts, l.Cgroup = c.mounts(f, env), c.cgroup(f.get("resources"))
	c.security(f.get("securityContext"), l)
	c.lifecycle(f.get("lifecycle"), l)
	for _, name := range []string{"tty", "stdin", "stdinOnce"} {
		f.get(name).consumeIf("false")
	}
	return container{f, env, c.ports(f.get("ports"))}
}

func (c *converter) arguments(list field, env environment) (all []scalar) {
	for _, f := range list.items() {
		all = append(all, c.spell(c.expand(f, env, false)))
	}
	return all
}

// lifecycle leaves $(NAME) in a hook alone, as the kubelet does.
func (c *converter) lifecycle(f field, l *launchableOut) {
	hook := func(name string) (out hookOut) {
		for _, word := range f.get(name, "exec", "command").items() {
			out.Exec.Command = append(out.Exec.Command, c.spell(literal(word.text())))
		}
		return out
	}
	l.PostStart, l.PreStop, l.StopSignal = hook("postStart"), hook("preStop"), scalar(f.get("stopSignal").text())
}

// ports claims each of a container's on the node.
func (c *converter) ports(list field) map[string]int {
	named := map[string]int{}
	for _, f := range list.items() {
		port := f.get("containerPort").count()
		if port == 0 {
			continue
		}
		f.get("protocol").consume()
		named[f.get("name").text()], c.out.Manifest.Ports = port, append(c.out.Manifest.Ports, port)
		if outer := f.get("hostPort"); outer.count() != 0 && outer.count() != port {
			c.note(ToDo, outer, "no port is forwarded, so the daemon answers on %d and not on %d", port, outer.count())
		}
	}
	return named
}
