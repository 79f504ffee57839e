# dsfarm farm. It can run code on every node: see docs/security.md.
# Replace CONSUL_NODE with the node name of the Consul agent that the farm talks to.
session "CONSUL_NODE" { policy = "write" }

# What operators write.
key_prefix "daemon_sets/" { policy = "read" }
key_prefix "replication_controllers/" { policy = "read" }
key_prefix "labels/node/" { policy = "read" }
key_prefix "dsfarm/taints/" { policy = "read" }

# What nodes report.
key_prefix "reality/" { policy = "read" }
key_prefix "health/" { policy = "read" }
key_prefix "dsfarm/nodes/" { policy = "read" }
key_prefix "dsfarm/alive/" { policy = "read" }
key_prefix "dsfarm/health/" { policy = "read" }

# Pods.
key_prefix "intent/" { policy = "write" }
key_prefix "labels/pod/" { policy = "write" }
key_prefix "dsfarm/claims/" { policy = "write" }

# The farms' own records.
key "dsfarm/cluster" { policy = "write" }
key "dsfarm/leader" { policy = "write" }
key_prefix "lock/daemon_sets/" { policy = "write" }
key_prefix "lock/replication_controllers/" { policy = "write" }
key_prefix "dsfarm/farms/" { policy = "write" }
key_prefix "dsfarm/status/" { policy = "write" }
key_prefix "dsfarm/revisions/" { policy = "write" }
key_prefix "dsfarm/alerts/" { policy = "write" }
key_prefix "dsfarm/events/" { policy = "write" }

# A farm deletes an approval as it uses it.
key_prefix "dsfarm/approvals/" { policy = "write" }
