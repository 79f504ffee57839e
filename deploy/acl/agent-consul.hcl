# Add this to agent.hcl for an agent that runs with --labels-from-consul. Replace
# CONSUL_NODE with the node name of the Consul agent that it talks to.
#
# Add agent-labels.hcl too if the agent is to create its node. Without that, an
# operator creates it: dsfarm label NODE_NAME --create
key "labels/node/NODE_NAME" { policy = "read" }

# The node's meta.
agent "CONSUL_NODE" { policy = "read" }

# Its services. Consul leaves out of the list those that a token may not read.
service_prefix "" { policy = "read" }
