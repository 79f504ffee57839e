package kube_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/kube"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestTheUpdateStrategy(t *testing.T) {
	for fields, want := range map[string]types.Amount{
		"": {Value: 1},
		"updateStrategy: {rollingUpdate: {maxUnavailable: 3}},":              {Value: 3},
		"updateStrategy: {rollingUpdate: {maxUnavailable: 25%}},":            {Value: 25, Percent: true},
		"updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 2}},": {Value: 2},
	} {
		r := convert(t, daemonSet(fields, "", ""))
		r.equal(r.spec.Rollout.MaxUnavailable, want)
		r.equal(r.spec.Rollout.Paused, false)
		r.equal(r.pod.TerminationGracePeriod, 30*time.Second)
	}
	r := convert(t, daemonSet("minReadySeconds: 90, updateStrategy: {type: OnDelete},", "terminationGracePeriodSeconds: 0,", ""))
	r.equal([]any{r.spec.Rollout.MinReady, r.spec.Rollout.Paused, r.pod.TerminationGracePeriod}, []any{90 * time.Second, true, time.Second})
	r.noted(kube.Changed, "OnDelete")
}

func TestLimitsAreCarriedOverAndARequestNeverBecomesOne(t *testing.T) {
	for resources, want := range map[string]manifest.Cgroup{
		"limits: {cpu: 250m, memory: 64Mi}":  {MilliCPUs: 250, MemoryBytes: 64 << 20},
		"limits: {cpu: 1.5, memory: 100M}":   {MilliCPUs: 1500, MemoryBytes: 100_000_000},
		"limits: {cpu: '2', memory: 1.5Gi}":  {MilliCPUs: 2000, MemoryBytes: 3 << 29},
		"limits: {cpu: 0.0001, memory: 1e9}": {MilliCPUs: 1, MemoryBytes: 1e9},
		"requests: {cpu: 1, memory: 1Gi}":    {},
	} {
		r := convert(t, withContainer("resources: {"+resources+"},"))
		r.equal(r.main().Cgroup, want)
		r.equal(r.spec.Warnings, []string(nil))
	}
	r := convert(t, daemonSet("", "resources: {limits: {cpu: 3}},", "resources: {requests: {cpu: 1}, limits: {ops.example/gpu: 1}},"))
	r.equal(r.pod.Limits, manifest.Cgroup{MilliCPUs: 3000})
	r.noted(kube.Dropped, "containers[main].resources.requests.cpu")
	r.noted(kube.Dropped, "containers[main].resources.limits.ops.example/gpu")
}

func TestProbesBecomeThePodsCheck(t *testing.T) {
	const s, web = time.Second, "httpGet: {port: web, path: ready}"
	usual := manifest.Timing{Interval: 10 * s, Timeout: s, Failures: 3}
	for probes, want := range map[string]manifest.Status{
		"readinessProbe: {" + web + "}":                                   {Port: 8080, HTTP: true, Path: "/ready", Timing: usual},
		"readinessProbe: {httpGet: {port: 1, scheme: HTTPS, host: h}}":    {Port: 1, Host: "h", Path: "/", Timing: usual},
		"readinessProbe: {grpc: {port: 2}}, livenessProbe: {" + web + "}": {Port: 2, TCP: true, Path: "/_status", Timing: usual},
		"readinessProbe: {exec: {command: [test, -f, $(A)]}}":             {Command: []string{"test", "-f", "a"}, Path: "/_status", Timing: usual},
		"livenessProbe: {tcpSocket: {port: '3'}, initialDelaySeconds: 7, periodSeconds: 4, timeoutSeconds: 2, failureThreshold: 5}": {
			Port: 3, TCP: true, Path: "/_status", Timing: manifest.Timing{Interval: 4 * s, Timeout: 2 * s, Failures: 5, StartPeriod: 7 * s, RestartAfter: 20 * s},
		},
		"readinessProbe: {" + web + "}, livenessProbe: {" + web + ", periodSeconds: 20}, startupProbe: {" + web + ", periodSeconds: 1, failureThreshold: 300}": {
			Port: 8080, HTTP: true, Path: "/ready", Timing: manifest.Timing{Interval: 10 * s, Timeout: s, Failures: 3, StartPeriod: 300 * s, RestartAfter: 60 * s},
		},
	} {
		r := convert(t, withContainer("ports: [{name: web, containerPort: 8080}], env: [{name: A, value: a}], "+probes+","))
		r.equal(r.pod.Status, want)
		r.equal(r.pod.Claims.Ports, []int{8080})
	}
	r := convert(t, withContainer("readinessProbe: {tcpSocket: {port: 1}}, livenessProbe: {tcpSocket: {port: 2}}, ports: [{containerPort: 1, hostPort: 9}],"))
	r.noted(kube.Dropped, "livenessProbe", "no failure restarts")
	r.noted(kube.ToDo, "hostPort", "on 1 and not on 9")
}

func TestAProbesCommandRunsInItsOwnContainer(t *testing.T) {
	const probed = "initContainers: [{name: side, image: b, restartPolicy: Always, readinessProbe: {exec: {command: [ping]}}}],"
	r := convert(t, strings.Replace(withPod(probed), "name: main", "name: first", 1))
	r.equal([]string{r.main().Container.Image.Name, r.pod.Status.Command[0]}, []string{"b", "ping"})
	r.noted(kube.Changed, "initContainers[side]", "named main")

	r = convert(t, withPod(probed))
	r.equal(r.pod.Status.HasCheck(), false)
	r.noted(kube.Dropped, "initContainers[side].readinessProbe")
}

func TestVariablesReferencesAndTheDownwardAPI(t *testing.T) {
	from := func(name, source string) string { return "{name: " + name + ", valueFrom: {" + source + "}}," }
	pod := func(name, path string) string { return from(name, `fieldRef: {fieldPath: "`+path+`"}`) }
	r := convert(t, withContainer(`resources: {limits: {cpu: 1500m, memory: 64Mi}}, envFrom: [{prefix: C_, configMapRef: {name: settings}}], env: [`+
		pod("NODE", "spec.nodeName")+pod("IP", "status.podIP")+pod("POD", "metadata.name")+pod("NS", "metadata.namespace")+
		pod("TIER", "metadata.labels['tier']")+pod("UID", "metadata.uid")+
		from("CPUS", "resourceFieldRef: {resource: limits.cpu}")+from("MB", "resourceFieldRef: {resource: requests.memory, divisor: 1Mi}")+
		from("ONE", "configMapKeyRef: {name: settings, key: LEVEL}")+from("NONE", "configMapKeyRef: {name: gone, key: k}")+
		`{name: URL, value: "http://$(IP)/$(C_LEVEL)/$(LATER)"}, {name: LATER, value: 07}, {name: BLANK}],
		command: [run, "$(NODE)"], args: ["$(LATER)", "$$(LATER)", "$(date) $5 $(", "$$$(NODE)"],`)+beside("ConfigMap", "settings", "data: {LEVEL: $(NODE)}, binaryData: {BLOB: /w==}"))
	r.equal(r.main().Env, map[string]string{
		"C_LEVEL": "$(NODE)", "NODE": "/<node.name>", "IP": "/<node.address>", "POD": "app-/<node.name>", "NS": "ops", "TIER": "low", "CPUS": "2", "MB": "64",
		"ONE": "$(NODE)", "URL": "http:///<node.address>/$(NODE)/$(LATER)", "LATER": "07", "BLANK": "",
	})
	r.equal(r.main().Command, []string{"run", "/<node.name>"})
	r.equal(r.main().Container.Args, []string{"07", "$(LATER)", "$(date) $5 $(", "$/<node.name>"})
	r.noted(kube.ToDo, "env[UID]", "metadata.uid")
	r.noted(kube.ToDo, "env[NONE]", "ConfigMap/gone is not in the file")
}

func TestSecretsGoByReferenceAndNeverByValue(t *testing.T) {
	r := convert(t, daemonSet("", "volumes: [{name: tls, secret: {secretName: login}}, {name: one, secret: {secretName: far, items: [{key: k, path: sub/k.pem}]}}],",
		`envFrom: [{secretRef: {name: login}}], env: [{name: KEY, valueFrom: {secretKeyRef: {name: far, key: k, optional: true}}}, {name: DSN, value: "u:$(KEY)@db"}],
		args: ["--key=$(KEY)"], volumeMounts: [{name: tls, mountPath: /tls}, {name: one, mountPath: /one}],`)+
		beside("Secret", "login", "data: {USER: aHVudGVyMg==}, stringData: {PASS: hunter2}, hunter2: hunter2")+beside("Secret", "unused", "stringData: {a: hunter2}"))
	r.lacks("hunter2", "aHVudGVyMg")
	places := map[string]string{}
	for _, s := range r.pod.Secrets {
		places[s.Name] = string(s.Source) + " " + s.Path
	}
	r.equal(places, map[string]string{"far.k": "consul secrets/ops/far/k", "login.PASS": "consul secrets/ops/login/PASS", "login.USER": "consul secrets/ops/login/USER"})
	r.equal(r.main().Env, map[string]string{"USER": "/<secrets.login.USER>", "PASS": "/<secrets.login.PASS>", "KEY": "/<secrets.far.k>", "DSN": "u:/<secrets.far.k>@db"})
	r.equal(r.main().Container.Args, []string{"--key=$(KEY)"})
	r.equal(r.main().Container.Mounts, []manifest.Mount{
		readonly("/<secret_files.login.PASS>", "/tls/PASS"), readonly("/<secret_files.login.USER>", "/tls/USER"), readonly("/<secret_files.far.k>", "/one/sub/k.pem"),
	})
	r.noted(kube.ToDo, "secrets/ops/far/k", "in Consul")
	r.noted(kube.ToDo, "args[0]", "$(KEY) stays as typed")
	r.noted(kube.Changed, "no secret is optional")
}

func readonly(source, target string) manifest.Mount {
	return manifest.Mount{Source: source, Target: target, Readonly: true}
}

func TestHostPathsAndOtherVolumes(t *testing.T) {
	r := convert(t, daemonSet("", `volumes: [{name: log, hostPath: {path: /var/log/}}, {name: root, hostPath: {path: /, type: Directory}}, {name: tmp, emptyDir: {}},
		{name: far, nfs: {server: nas}}, {name: idle, hostPath: {path: /idle}}, {name: cfg, configMap: {name: gone}}, {name: maybe, configMap: {name: gone, optional: true}}],`,
		`env: [{name: N, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}], volumeMounts: [{name: log, mountPath: /host/logs, subPath: app}, {name: root, mountPath: /host, readOnly: true},
		{name: log, mountPath: /mine, subPathExpr: of$(N)}, {name: tmp, mountPath: /tmp}, {name: far, mountPath: /far}, {name: cfg, mountPath: /cfg}, {name: maybe, mountPath: /maybe}],`))
	r.equal(r.main().Container.Mounts, []manifest.Mount{
		readonly("/", "/host"), {Source: "/var/log/app", Target: "/host/logs"}, {Source: "/var/log/of/<node.name>", Target: "/mine"},
		{Source: "/var/lib/dsfarm-volumes/app/tmp", Target: "/tmp"}, readonly("/etc/dsfarm-volumes/app/cfg", "/cfg"),
	})
	r.noted(kube.ToDo, "volumes[far].nfs", "not mounted")
	r.noted(kube.ToDo, "volumes[cfg].configMap", "/etc/dsfarm-volumes/app/cfg")
	r.noted(kube.Dropped, "volumes[idle]")
	r.noted(kube.Dropped, "volumes[maybe].configMap", "optional")
}

func TestConfigMapsBecomeFiles(t *testing.T) {
	r := convert(t, daemonSet("", `volumes: [{name: all, configMap: {name: conf}}, {name: some, configMap: {name: conf, defaultMode: 0555, items: [{key: a.conf, path: bin/a}, {key: blob, path: b, mode: 288}]}},
		{name: mix, projected: {sources: [{downwardAPI: {items: [{path: ns, fieldRef: {fieldPath: metadata.namespace}}]}}, {secret: {name: s, items: [{key: k, path: k}]}}]}}],`,
		`volumeMounts: [{name: all, mountPath: /etc/app/}, {name: all, mountPath: /etc/a.conf, subPath: a.conf}, {name: some, mountPath: /opt}, {name: mix, mountPath: /opt/mix}],`)+
		beside("ConfigMap", "conf", `data: {a.conf: "one\n\ttwo ${{ secrets.x }}\n"}, binaryData: {blob: /wAB}`)+
		"---\n{kind: ConfigMap, metadata: {name: conf, namespace: other}, data: {wrong: x}}")
	const text, blob = "one\n\ttwo ${{ secrets.x }}\n", "\xff\x00\x01"
	file := func(name, content string, mode fs.FileMode) manifest.File {
		return manifest.File{Name: name, Content: content, Mode: mode}
	}
	r.equal(r.pod.Files, []manifest.File{
		file("all/a.conf", text, 0o644), file("all/blob", blob, 0o644), file("mix/ns", "ops", 0o644), file("some/b", blob, 0o440), file("some/bin/a", text, 0o555),
	})
	r.equal(r.main().Container.Mounts, []manifest.Mount{
		readonly("/<files.all>", "/etc/app"), readonly("/<files.all/a.conf>", "/etc/a.conf"), readonly("/<files.some/bin/a>", "/opt/bin/a"),
		readonly("/<files.some/b>", "/opt/b"), readonly("/<files.mix/ns>", "/opt/mix/ns"), readonly("/<secret_files.s.k>", "/opt/mix/k"),
	})
}

func TestInitContainersKeepTheirOrderAndASidecarKeepsRunning(t *testing.T) {
	r := convert(t, withPod("initContainers: [{name: z, image: a}, {name: side, image: a, restartPolicy: Always}, {name: b, image: a, command: [prepare]}],"))
	r.equal(r.pod.Init, []string{"z", "b"})
	r.equal(r.launchable("b").Command, []string{"prepare"})
	r.equal(r.launchable("side").Type, manifest.OCI)
	r.noted(kube.Changed, "initContainers[side].restartPolicy")
	r.noted(kube.ToDo, `"side" has no digest`)
}

func TestTheSecurityContextAndHooks(t *testing.T) {
	r := convert(t, daemonSet("", "hostPID: true, securityContext: {runAsUser: 10, runAsGroup: 20, fsGroup: 30}, initContainers: [{name: first, image: a, securityContext: {privileged: true}}],",
		`securityContext: {runAsUser: 11, runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {add: [SYS_TIME, CAP_BPF], drop: [ALL]}},
		lifecycle: {postStart: {sleep: {seconds: 1}}, preStop: {exec: {command: [leave, $$]}}, stopSignal: SIGQUIT},`))
	parsed, _ := manifest.ParseImage(image)
	r.equal(r.main().Container, manifest.Container{
		Image: parsed, Capabilities: []manifest.Capability{"BPF", "SYS_TIME"}, HostPID: true, ReadonlyRoot: true,
		User: manifest.User{Name: "11", Group: "20"}, PreStop: []string{"leave", "$$"},
	})
	r.equal(r.main().StopSignal, manifest.Signal("QUIT"))
	r.equal(r.launchable("first").Container, manifest.Container{Image: manifest.Image{Name: "a"}, Privileged: true, HostPID: true, User: manifest.User{Name: "10", Group: "20"}})
	r.noted(kube.Dropped, "capabilities.drop", "more than it had")
	r.noted(kube.Dropped, "securityContext.fsGroup", "lifecycle.postStart.sleep")
	r.noted(kube.ToDo, "10:20, 11:20", "only one user")
	r.lacks("runAsNonRoot", "allowPrivilegeEscalation")
}

func TestADaemonThatNeedsKubernetesIsToldSo(t *testing.T) {
	const mount = "volumeMounts: [{name: v, mountPath: /v}],"
	for _, text := range []string{
		withPod("serviceAccountName: reader,"), withPod("automountServiceAccountToken: true,"), withContainer("env: [{name: KUBECONFIG, value: /k}],"),
		daemonSet("", "volumes: [{name: v, hostPath: {path: /var/lib/kubelet/plugins}}],", mount),
		daemonSet("", "volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}],", mount),
	} {
		convert(t, text).noted(kube.ToDo, "Kubernetes' own API")
	}
	convert(t, withPod("")).lacks("API")
	convert(t, withPod("serviceAccountName: reader, automountServiceAccountToken: false,")).lacks("API")
}
