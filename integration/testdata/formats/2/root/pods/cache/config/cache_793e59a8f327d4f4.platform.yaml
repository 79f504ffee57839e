"main":
  cgroup: {cpus: 0, memory: 0}
