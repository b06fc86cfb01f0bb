terraform {
  # The rest comes from envs/*/backend.hcl and from the Stack.
  backend "http" {}
}

variable "environment" { type = string }

module "labels" {
  source      = "../../modules/labels"
  environment = var.environment
  component   = "app"
}

# From the cluster Stack.
variable "cluster" { type = object({ host = string, port = number, zones = list(string) }) }
variable "replicas_per_zone" { type = number }

resource "terraform_data" "deployment" {
  input = {
    name     = module.labels.name
    server   = "${var.cluster.host}:${var.cluster.port}"
    replicas = var.replicas_per_zone * length(var.cluster.zones)
  }
}

output "deployment" {
  value = terraform_data.deployment.output
}
