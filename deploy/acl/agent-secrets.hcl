# Add this to agent.hcl for a node whose pods have secrets in Consul. Replace
# SECRET_GROUP with a folder that holds only what that node needs, and keep the
# closing slash.
#
# A secret names a whole key, so --prefix does not go in front of this one. No other
# file here grants secrets/: farms, operators and readers cannot read it.
key_prefix "secrets/SECRET_GROUP/" { policy = "read" }
