terraform {
  # The rest comes from envs/*/backend.hcl and from the Stack.
  backend "http" {}
}

variable "environment" { type = string }

module "labels" {
  source      = "../../modules/labels"
  environment = var.environment
  component   = "network"
}

variable "cidr" { type = string }
variable "zones" { type = list(string) }
variable "owner" { type = string }

resource "terraform_data" "network" {
  input = { name = module.labels.name, cidr = var.cidr, owner = var.owner }
}

output "subnets" {
  value = { for index, zone in var.zones : zone => cidrsubnet(var.cidr, 8, index) }
}

# The cluster has no variable of this name, so a new owner does not plan it.
output "owner" {
  value = terraform_data.network.output.owner
}
