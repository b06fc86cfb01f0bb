replicas_per_zone = 3
