# Prometheus' node exporter on every node, from a release tarball. See docs/recipes.md.
# Put in your own URL and checksums, then:
#   dsfarm apply -f node-exporter.yaml
node_selector: ""
tolerations: ["*"]
rollout:
  min_ready: 2s
manifest:
  id: node-exporter
  run_as: nobody
  ports: [9100]
  artifacts:
    dist:
      url: https://artifacts.example/node_exporter-1.5.0.linux-${{ node.arch }}.tar.gz
      sha256:
        amd64: "0000000000000000000000000000000000000000000000000000000000000000"
        arm64: "0000000000000000000000000000000000000000000000000000000000000000"
      strip_components: 1
  launchables:
    main:
      launchable_type: exec
      command:
        - ${{ artifacts.dist }}/node_exporter
        - --web.listen-address=${{ node.address }}:9100
      cgroup: {memory: 128M}
  status: {host: "${{ node.address }}", port: 9100, http: true, path: /}
  services:
    - {name: node-exporter, port: 9100, tags: [metrics]}
