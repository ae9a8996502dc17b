apiVersion: v1
kind: Service
metadata: {{- include "keyheat.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "keyheat.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
# Every pod, ready or not: one that is not has the metrics that say why.
apiVersion: v1
kind: Service
metadata: {{- include "keyheat.metadata" (dict "root" . "suffix" "-pods" "labels" (dict "app.kubernetes.io/component" "pods")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "keyheat.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9477, targetPort: http}
