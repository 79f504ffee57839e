# Converted from Kubernetes' DaemonSet/shipper.
#
# To do:
# - role: no node has this label until you write it, with dsfarm label
# - secrets/ops/sink/token: put each secret's value at its key in Consul, or give another place
#   under secrets; no pod starts without it
# - the image of "check" has no digest, so nodes that pull it at different times may run different
#   images; apply --pin stores the digest
# - the image of "ship" has no digest, so nodes that pull it at different times may run different
#   images; apply --pin stores the digest
#
# Changed:
# - kubernetes.io/os: agents publish this as dsfarm.io/os
# - volumes[logs].hostPath: the pod is not installed on a node that lacks this path
#
# Dropped:
# - metadata.namespace, spec.selector, spec.template.metadata.labels: only Kubernetes has a use for
#   these
# - containers[ship].imagePullPolicy: give each image a digest, and it is pulled once

id: shipper
node_selector: dsfarm.io/os=linux
node_affinity:
  - "role in (db,web)"
tolerations: [maintenance]
rollout:
  max_unavailable: 5%
  min_ready: 20s
manifest:
  id: shipper
  ports: [7070]
  status:
    port: 7070
    http: true
    path: /ready
    interval: 10s
    timeout: 1s
    failures: 3
  termination_grace_period: 30
  init: [check]
  launchables:
    check:
      launchable_type: oci
      image: registry.example/shipper:3.1
      command:
        - shipper
        - --check
      user: "1200"
    ship:
      launchable_type: oci
      image: registry.example/shipper:3.1
      args:
        - "--source=${{ node.name }}"
      env:
        NODE: "${{ node.name }}"
        TOKEN: "${{ secrets.sink.token }}"
      mounts:
        - {source: /var/log, target: /logs, readonly: true}
        - {source: "${{ files.conf }}", target: /etc/shipper, readonly: true}
      cgroup: {cpus: 0.2, memory: 128M}
      user: "1200"
      capabilities: [DAC_READ_SEARCH]
      readonly_root: true
  secrets:
    sink.token: {consul: secrets/ops/sink/token}
  files:
    conf/shipper.conf: |
      follow /logs/*.log
      prefix $${{ hour }}
