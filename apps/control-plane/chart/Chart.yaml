apiVersion: v2
name: terrapulse
description: Runs OpenTofu, Terraform and Terragrunt on Kubernetes, and says what is wrong when a run stalls
type: application
version: 0.1.0
appVersion: 0.1.0
# Tokens name their pod, and CRDs have CEL rules and durations, in every release from this one.
kubeVersion: '>= 1.30.0-0'
