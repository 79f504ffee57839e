# Debian's redis as a cache on each web node, in two sizes. See docs/recipes.md.
# Each node needs the package redis-server, with its service off.
#   consul kv put secrets/redis/password "$(openssl rand -hex 24)"
#   dsfarm apply -f redis.yaml
node_selector: role=web
rollout:
  min_ready: 2s
overrides:
  - when: size=big
    manifest:
      config: {maxmemory: 2gb}
      launchables: {main: {cgroup: {memory: 4G}}}
manifest:
  id: redis
  run_as: redis
  ports: [6379]
  config: {maxmemory: 256mb}
  secrets:
    password: {consul: secrets/redis/password}
  files:
    redis.conf: |
      bind ${{ node.address }}
      port 6379
      requirepass "${{ secrets.password }}"
      maxmemory ${{ config.maxmemory }}
      maxmemory-policy allkeys-lru
      save ""
  launchables:
    main:
      launchable_type: exec
      command: [/usr/bin/redis-server, "${{ files.redis.conf }}"]
      cgroup: {memory: 512M}
  status: {host: "${{ node.address }}", port: 6379, tcp: true}
