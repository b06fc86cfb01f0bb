variable "name" {
  description = "The VPC's name, which also begins the name of each of its parts."
  type        = string
}

variable "cidr_block" {
  description = "The VPC's addresses. Each subnet gets a 256th of them."
  type        = string
}

variable "zones" {
  description = "The availability zones, each with a number from 0 to 99 that picks its subnets' addresses."
  type        = map(number)
}
