apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata:
  name: quickstart
spec:
  source:
    directory: .
  vars:
    name: world
    regions: [eu-west, us-east]
  approval:
    mode: Auto
