# The AWS provider needs more memory and disk than a runner asks for by default.
apiVersion: terrapulse.dev/v1alpha1
kind: RunnerPool
metadata: { name: default }
spec:
  minIdle: 0
  podTemplate:
    spec:
      containers:
        - name: runner
          resources:
            requests: { memory: 1Gi, ephemeral-storage: 2Gi }
