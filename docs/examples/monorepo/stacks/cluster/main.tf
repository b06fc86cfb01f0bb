terraform {
  # The rest comes from envs/*/backend.hcl and from the Stack.
  backend "http" {}
}

variable "environment" { type = string }

module "labels" {
  source      = "../../modules/labels"
  environment = var.environment
  component   = "cluster"
}

# From the network Stack.
variable "subnets" { type = map(string) }

resource "terraform_data" "node_pool" {
  for_each = var.subnets
  input    = { name = "${module.labels.name}-${each.key}", subnet = each.value }
}

output "endpoint" {
  value = { host = "${module.labels.name}.example.com", port = 6443, zones = sort(keys(terraform_data.node_pool)) }
}
