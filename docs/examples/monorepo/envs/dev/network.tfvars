cidr  = "10.1.0.0/16"
zones = ["a"]
owner = "platform"
