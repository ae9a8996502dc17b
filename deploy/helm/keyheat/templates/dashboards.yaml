{{- with .Values.dashboards }}
{{- if .enabled -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "keyheat.metadata" (dict "root" $ "suffix" "-dashboards" "labels" .labels "annotations" .annotations) | nindent 2 }}
data:
  {{- /* The sidecar puts every chart's files in one folder, hence the prefix. */}}
  {{- range $path, $_ := $.Files.Glob "dashboards/*.json" }}
  keyheat-{{ base $path }}: | {{- $.Files.Get $path | trim | nindent 4 }}
  {{- else }}
  {{- fail "the chart's dashboards folder is a symbolic link: install from a whole clone, or from what helm package makes of one" }}
  {{- end }}
{{- end }}
{{- end }}
