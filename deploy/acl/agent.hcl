# dsfarm agent, on one node. Replace NODE_NAME with its --node, and CONSUL_NODE
# with the node name of the Consul agent that it talks to.
#
# Keep each closing slash, and keep "key" apart from "key_prefix": web1 is a
# prefix of web10.
session "CONSUL_NODE" { policy = "write" }

key "dsfarm/cluster" { policy = "read" }
key_prefix "intent/NODE_NAME/" { policy = "read" }
key_prefix "labels/pod/NODE_NAME/" { policy = "read" }
key_prefix "dsfarm/taints/NODE_NAME/" { policy = "read" }

key "dsfarm/nodes/NODE_NAME" { policy = "write" }
key "dsfarm/alive/NODE_NAME" { policy = "write" }
key_prefix "reality/NODE_NAME/" { policy = "write" }
key_prefix "dsfarm/health/NODE_NAME/" { policy = "write" }
key_prefix "dsfarm/events/node/NODE_NAME/" { policy = "write" }
