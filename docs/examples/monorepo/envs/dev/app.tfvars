replicas_per_zone = 1
