"main":
  cgroup: {cpus: 0.5, memory: 67108864}
