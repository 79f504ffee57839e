# Debian's haproxy in front of each web node's own application. See docs/recipes.md.
# Each node needs the package haproxy, with its service off, and the label az.
#   dsfarm apply -f haproxy.yaml
node_selector: role=web
rollout:
  max_unavailable: 1
  min_ready: 2s
  progress_deadline: 2m
manifest:
  id: haproxy
  run_as: haproxy
  ports: [8080]
  files:
    haproxy.cfg: |
      global
        maxconn 2000
        hard-stop-after 30s

      defaults
        mode http
        # An old worker closes a kept-alive connection only with a response.
        option idle-close-on-response
        timeout connect 5s
        timeout client 30s
        timeout server 30s

      frontend web
        bind ${{ node.address }}:8080
        monitor-uri /healthz
        http-response set-header X-Served-By ${{ node.name }}
        http-response set-header X-Zone ${{ node.labels.az }}
        default_backend app

      backend app
        balance roundrobin
        server local 127.0.0.1:3000
  launchables:
    main:
      launchable_type: exec
      # With -W, a master process keeps the sockets while its workers are replaced.
      command: [/usr/sbin/haproxy, -W, -f, "${{ files.haproxy.cfg }}"]
      preflight: [/usr/sbin/haproxy, -c, -f, "${{ files.haproxy.cfg }}"]
      reload: {signal: USR2}
      stop_signal: USR1
  status: {host: "${{ node.address }}", port: 8080, http: true, path: /healthz}
