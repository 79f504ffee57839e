# Add this to agent.hcl for a node whose pods have services, once for each name.
# Replace SERVICE_NAME. A node that can register a name can draw its traffic.
service "SERVICE_NAME" { policy = "write" }
