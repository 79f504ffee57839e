# A replication controller: two replicas of a web app, on any web nodes.
#   consul kv put replication_controllers/shop @shop.yaml
replicas_desired: 2
node_selector: role=web
rollout:
  max_unavailable: 1
  min_ready: 2s
manifest:
  id: shop
  launchables:
    main:
      launchable_type: exec
      command: [sh, -c, 'while :; do echo "serving"; sleep 5; done']
