# A Secret, because a proxy's URL or a runner's environment may hold a password.
apiVersion: v1
kind: Secret
metadata:
  {{- include "terrapulse.metadata" . | nindent 2 }}
data:
  config.json: {{ include "terrapulse.config" . | b64enc }}
