id: app
launchables:
  main:
    launchable_type: exec
    command:
      - sleep
      - "600"
    cgroup:
      cpus: 0.5
      memory: 64M
config:
  v: old
