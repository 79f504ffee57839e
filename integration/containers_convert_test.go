//go:build containers

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// exporterDaemonSet takes an image and a port. Its first container fails unless it is given
// the secret, the node's name and the host's files.
const exporterDaemonSet = `apiVersion: v1
kind: ConfigMap
metadata: {name: facts, namespace: ops}
data:
  facts.prom: |
    converted_info{note="${{ node.name }}"} 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: exporter, namespace: ops}
spec:
  minReadySeconds: 1
  template:
    spec:
      hostNetwork: true
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux, role: web}
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: facts, configMap: {name: facts, defaultMode: 0400}}
        - {name: login, secret: {secretName: login, items: [{key: word, path: word}]}}
      initContainers:
        - name: look
          image: %[1]s
          command: [sh, -c, 'test "$(NODE) $(cat /login/word) $WORD" = "web1 sesame sesame" && test -d /host/proc']
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: WORD, valueFrom: {secretKeyRef: {name: login, key: word}}}
          volumeMounts: [{name: login, mountPath: /login}, {name: host, mountPath: /host, readOnly: true}]
      containers:
        - name: exporter
          image: %[1]s
          args:
            - --web.listen-address=$(ADDRESS):%[2]d
            - --path.rootfs=/host
            - --collector.disable-defaults
            - --collector.meminfo
            - --collector.textfile
            - --collector.textfile.directory=/etc/facts
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          ports: [{name: metrics, containerPort: %[2]d}]
          readinessProbe: {httpGet: {port: metrics}, timeoutSeconds: 10}
          resources: {limits: {memory: 128Mi}}
          securityContext: {readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: facts, mountPath: /etc/facts}
`

func TestContainerConvertedFromADaemonSet(t *testing.T) {
	t.Parallel()
	_, image := exporterLayout(t)
	pushed := testrig.StartDockerRegistry(t).Push("exporter:v1", image)
	port, reservation, err := localconsul.ReservePort()
	noError(t, err)
	t.Cleanup(func() { _ = reservation.Close() })
	f := newFleet(t)
	f.startFarm()
	f.newContainerHost("web1", 0).start()
	f.Put("secrets/ops/login/word", "sesame")

	daemonSet := fmt.Sprintf(exporterDaemonSet, pushed.Pinned, port)
	f.Put("daemon_sets/exporter", daemonSet)
	wantText(t, fmt.Sprintf("%+v", f.waitState(ds("exporter"), status.Invalid)), "this is a Kubernetes file")

	spec, err := exec.Command(testrig.Binary(t), "convert", "-f", f.file(daemonSet)).Output()
	noError(t, err)
	f.apply(ds("exporter"), string(spec))
	f.waitStatus(ds("exporter"), "an available pod", func(st status.Status) bool { return st.Available == 1 })
	pid := waitMetrics(t, port)
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", port))
	noError(t, err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	noError(t, err)
	wantText(t, string(metrics), `converted_info{note="${{ node.name }}"} 1`)

	f.run("delete", "ds/exporter")
	testrig.Eventually(t, "the exporter to stop", func() bool { return !processRuns(pid) })
}
