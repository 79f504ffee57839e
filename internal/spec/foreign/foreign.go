// Package foreign knows the names that Kubernetes and Nomad give to what a spec can say.
package foreign

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// Names says what to write for each. A name may turn up at any depth of a spec, so the
// advice says where the field goes.
var Names = document.Hints{
	hint("apiVersion kind metadata spec job group", "a spec has no wrapper: node_selector, rollout and manifest are at its top, and its key or file names it"),
	hint("namespace namespaces region datacenters", "a spec belongs to the Consul datacenter and the prefix that it is stored in; remove it"),
	hint("nodeSelector constraint constraints node_pool matchLabels", "choose nodes with node_selector, at the top of the spec"),
	hint("affinity nodeAffinity", "choose nodes with node_affinity, at the top of the spec"),
	hint("nodeName", "write node_name, at the top of the spec"),
	hint("tolerations", "write tolerations, a list of names, at the top of the spec"),
	hint("replicas count", "a replication controller has replicas_desired, at the top of its spec"),

	hint("update updateStrategy strategy rollingUpdate", "write rollout, at the top of the spec"),
	hint("max_parallel maxUnavailable", "write rollout.max_unavailable"),
	hint("maxSurge", "a node runs one copy of a pod, so there is no surge; set the pace with rollout.max_unavailable"),
	hint("stagger minReadySeconds min_healthy_time min_ready", "write rollout.min_ready, a duration such as 30s"),
	hint("progressDeadlineSeconds progress_deadline", "write rollout.progress_deadline, a duration such as 10m"),
	hint("healthy_deadline", "write timeout, at the top of the spec"),
	hint("auto_revert auto_rollback", "write rollout.auto_rollback"),
	hint("auto_promote", "write rollout.promote, which is auto or manual"),
	hint("canary partition", "write rollout.canary"),

	hint("template templates", "a pod's template is the spec's manifest, and a config file goes under the manifest's files"),
	hint("containers task tasks", "write the manifest's launchables, a map from each name to its fields"),
	hint("initContainers", "add them to the manifest's launchables, and list their names in its init"),
	hint("lifecycle", "write a container's postStart and preStop beside its image; the manifest's init runs something first"),
	hint("driver", "write a launchable's launchable_type, such as exec or oci"),
	hint("args", "put the arguments after the program, in a launchable's command, or in an oci launchable's args"),
	hint("artifact", "write the manifest's artifacts, a map from each name to its url and sha256"),
	hint("volumes volumeMounts volume volume_mount hostPath", "write an oci launchable's mounts, each with a source and a target; other launchables see the host's files"),
	hint("configMap", "a config file goes under the manifest's files"),
	hint("imagePullPolicy force_pull", "give the image a digest, as apply --pin does, and it is pulled once"),
	hint("imagePullSecrets auth", "the agent takes a registry's login from Docker's config.json on its node"),
	hint("vault envFrom secretKeyRef", "declare each secret under the manifest's secrets, and look it up in env or files"),
	hint("user runAsUser runAsGroup", "the user to run as is the manifest's run_as, or an oci launchable's user"),
	hint("securityContext", "write the manifest's run_as, or an oci launchable's user, capabilities, privileged and readonly_root"),
	hint("cap_add", "write an oci launchable's capabilities"),
	hint("hostPID pid_mode", "write an oci launchable's host_pid"),
	hint("readOnlyRootFilesystem readonly_rootfs", "write an oci launchable's readonly_root"),
	hint("network hostNetwork hostPort containerPort", "a pod uses the host's network; claim its ports in the manifest's ports"),
	hint("resources limits requests", "write cpus and memory under a launchable's cgroup, or under the manifest's resource_limits.cgroup"),
	hint("cpu cores", "write cgroup.cpus, in cores and not in MHz"),
	hint("memory_max", "write cgroup.memory, with a unit such as M"),
	hint("restart restartPolicy", "write a launchable's restart_policy, which is always or never"),
	hint("terminationGracePeriodSeconds kill_timeout", "write the manifest's termination_grace_period"),
	hint("kill_signal stopSignal", "write a launchable's stop_signal"),
	hint("change_mode change_signal change_script", "write a launchable's reload, such as {signal: HUP}"),

	hint("readinessProbe check checks healthcheck", "write the manifest's status"),
	hint("livenessProbe check_restart", "write the manifest's status, with restart_after"),
	hint("startupProbe initialDelaySeconds grace", "write status.start_period, a duration such as 30s"),
	hint("httpGet scheme", "write status.port and status.path, with http: true unless it is HTTPS"),
	hint("tcpSocket", "write status.port, with tcp: true"),
	hint("exec", "write command, a list of the program and its arguments, in a launchable or in status"),
	hint("periodSeconds", "write status.interval, a duration such as 10s"),
	hint("timeoutSeconds", "write status.timeout, a duration such as 2s"),
	hint("failureThreshold failures_before_critical", "write status.failures"),
	hint("successThreshold success_before_passing", "one pass is enough; rollout.min_ready says how long a new pod must stay healthy"),
}

func hint(names, advice string) document.Hint {
	return document.Hint{Names: strings.Fields(names), Advice: advice}
}
