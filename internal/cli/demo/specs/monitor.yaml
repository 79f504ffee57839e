# A monitor on every node, including those that are cordoned or short of disk.
#   consul kv put daemon_sets/monitor @monitor.yaml
node_selector: ""
tolerations: [cordoned, out_of_disk]
rollout:
  min_ready: 2s
manifest:
  id: monitor
  launchables:
    main:
      launchable_type: exec
      command: [sh, -c, 'while :; do date; sleep 5; done']
