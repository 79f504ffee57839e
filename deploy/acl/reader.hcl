# Someone who only looks. They see every manifest, with its env and config.
key_prefix "daemon_sets/" { policy = "read" }
key_prefix "replication_controllers/" { policy = "read" }
key_prefix "labels/node/" { policy = "read" }
key_prefix "intent/" { policy = "read" }
key_prefix "labels/pod/" { policy = "read" }
key_prefix "reality/" { policy = "read" }
key_prefix "health/" { policy = "read" }
key_prefix "lock/daemon_sets/" { policy = "read" }
key_prefix "lock/replication_controllers/" { policy = "read" }
key_prefix "dsfarm/" { policy = "read" }
