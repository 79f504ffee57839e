# Add this to agent.hcl only for an agent that runs with --label. A node that
# writes its own labels can draw any set's manifest to itself.
key "labels/node/NODE_NAME" { policy = "write" }
