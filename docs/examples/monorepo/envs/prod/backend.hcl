username  = "ci"
retry_max = 3
