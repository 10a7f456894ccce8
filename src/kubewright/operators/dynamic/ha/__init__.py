"""Running rules on several replicas: standbys and shards."""
