apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: network, namespace: dev }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/network
  watchPaths: [modules]
  vars: { environment: dev }
  varsFrom:
    - file: envs/dev/network.tfvars
  backend:
    configFiles: [envs/dev/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/dev/network' }
  approval: { mode: Auto }
  deletionPolicy: Destroy
---
apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: cluster, namespace: dev }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/cluster
  watchPaths: [modules]
  vars: { environment: dev }
  varsFrom:
    - stackRef: { name: network }
  backend:
    configFiles: [envs/dev/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/dev/cluster' }
  approval: { mode: Auto }
  deletionPolicy: Destroy
---
apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: app, namespace: dev }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/app
  watchPaths: [modules]
  vars: { environment: dev }
  varsFrom:
    - file: envs/dev/app.tfvars
    - stackRef: { name: cluster }
      items: [{ key: endpoint, as: cluster }]
  backend:
    configFiles: [envs/dev/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/dev/app' }
  approval: { mode: Auto }
  deletionPolicy: Destroy
