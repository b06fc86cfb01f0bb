# terraform_data is built into the engine, so this needs no provider, no network and no credentials.

variable "name" {
  type = string
}

variable "regions" {
  type = set(string)
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

resource "terraform_data" "region" {
  for_each = var.regions
  input    = "${terraform_data.greeting.output} (from ${each.key})"
}

output "greeting" {
  value = terraform_data.greeting.output
}

output "regions" {
  value = { for key, region in terraform_data.region : key => region.output }
}
