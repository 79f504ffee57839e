# Add this to agent.hcl only for an agent that runs with --label, or that is to
# create its node. A node that writes this key can draw any set's manifest to itself.
key "labels/node/NODE_NAME" { policy = "write" }
