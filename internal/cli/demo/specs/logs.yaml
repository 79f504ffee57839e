# A log shipper on every web and database node.
#   consul kv put daemon_sets/logs @logs.yaml
node_selector: role in (web,db)
rollout:
  min_ready: 2s
manifest:
  id: logship
  launchables:
    main:
      launchable_type: exec
      command: [sh, -c, 'echo $$ > "$POD_HOME/pid"; while :; do echo "shipping logs"; sleep 5; done']
