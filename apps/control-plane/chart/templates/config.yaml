apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "terrapulse.metadata" . | nindent 2 }}
data:
  config.json: |
    {{- include "terrapulse.config" . | nindent 4 }}
