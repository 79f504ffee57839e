# Deleting nodes. Add it to an operator's token for "dsfarm delete node", and to a
# farm's for the agents' --forget-after. Whoever has it can run code on every node,
# and write any node's reports: see docs/security.md.
key_prefix "labels/node/" { policy = "write" }
key_prefix "labels/pod/" { policy = "write" }
key_prefix "intent/" { policy = "write" }
key_prefix "reality/" { policy = "write" }
key_prefix "health/" { policy = "write" }
key_prefix "dsfarm/nodes/" { policy = "write" }
key_prefix "dsfarm/alive/" { policy = "write" }
key_prefix "dsfarm/health/" { policy = "write" }
key_prefix "dsfarm/taints/" { policy = "write" }
key_prefix "dsfarm/claims/" { policy = "write" }
key_prefix "dsfarm/events/node/" { policy = "write" }
key_prefix "dsfarm/revisions/down/" { policy = "write" }
key "dsfarm/revisions/deletions.nodes" { policy = "write" }
