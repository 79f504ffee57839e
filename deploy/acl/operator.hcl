# Someone who changes the fleet. They can run code on every node: see docs/security.md.
key_prefix "daemon_sets/" { policy = "write" }
key_prefix "replication_controllers/" { policy = "write" }
key_prefix "labels/node/" { policy = "write" }
key_prefix "dsfarm/taints/" { policy = "write" }
key_prefix "dsfarm/approvals/" { policy = "write" }

# Only "dsfarm logs --node" needs this. Its session is what cleans up after it.
# Replace CONSUL_NODE with the node name of the Consul agent that the operator talks to.
session "CONSUL_NODE" { policy = "write" }

key_prefix "intent/" { policy = "read" }
key_prefix "labels/pod/" { policy = "read" }
key_prefix "reality/" { policy = "read" }
key_prefix "health/" { policy = "read" }
key_prefix "lock/daemon_sets/" { policy = "read" }
key_prefix "lock/replication_controllers/" { policy = "read" }
key_prefix "dsfarm/" { policy = "read" }
