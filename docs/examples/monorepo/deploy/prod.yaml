apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: network, namespace: prod }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/network
  watchPaths: [modules]
  vars: { environment: prod }
  varsFrom:
    - file: envs/prod/network.tfvars
  backend:
    configFiles: [envs/prod/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/prod/network' }
  approval: { mode: AutoUnlessDestructive }
  deletionPolicy: Destroy
---
apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: cluster, namespace: prod }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/cluster
  watchPaths: [modules]
  vars: { environment: prod }
  varsFrom:
    - stackRef: { name: network }
  backend:
    configFiles: [envs/prod/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/prod/cluster' }
  approval: { mode: AutoUnlessDestructive }
  deletionPolicy: Destroy
---
apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: { name: app, namespace: prod }
spec:
  source:
    git: { url: 'https://git.example.com/infra.git', branch: main, secretRef: { name: git } }
  path: stacks/app
  watchPaths: [modules]
  vars: { environment: prod }
  varsFrom:
    - file: envs/prod/app.tfvars
    - stackRef: { name: cluster }
      items: [{ key: endpoint, as: cluster }]
  backend:
    configFiles: [envs/prod/backend.hcl]
    configFrom: [{ secretRef: { name: backend } }]
    config: { address: 'https://state.example.com/prod/app' }
  approval: { mode: AutoUnlessDestructive }
  deletionPolicy: Destroy
