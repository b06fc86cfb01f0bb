apiVersion: v2
name: terrapulse
description: Runs OpenTofu, Terraform and Terragrunt on Kubernetes, and says what is wrong when a run stalls
type: application
version: 0.2.0
appVersion: 0.2.0
# Terrapulse needs ServiceAccount tokens that name their pod, and CRDs with CEL rules and durations. Every Kubernetes
# release from this version on has those features.
kubeVersion: '>= 1.30.0-0'
