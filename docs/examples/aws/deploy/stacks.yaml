apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: network }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/network
  watchPaths: [modules/network]
  vars:
    environment: prod
    cidr_block: 10.20.0.0/16
    zones: { eu-west-1a: 0, eu-west-1b: 1 }
  envFrom: [{ secretRef: { name: aws } }]
  backend:
    config: { bucket: example-tfstate, key: prod/network.tfstate }
---
apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: app }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/app
  vars: { environment: prod }
  varsFrom:
    - stackRef: { name: network }
  envFrom: [{ secretRef: { name: aws } }]
  backend:
    config: { bucket: example-tfstate, key: prod/app.tfstate }
  approval: { mode: AutoUnlessDestructive }
