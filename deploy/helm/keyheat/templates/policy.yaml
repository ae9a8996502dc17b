apiVersion: v1
kind: ConfigMap
metadata: {{- include "keyheat.metadata" (dict "root" .) | nindent 2 }}
data:
  policy.yaml: | {{- include "keyheat.policy" . | nindent 4 }}
  {{- range $name, $text := .Values.policyFiles }}
  {{- if eq $name "policy.yaml" }}{{ fail "give the policy as the value policy, and not in policyFiles" }}{{ end }}
  {{ $name | quote }}: {{ $text | toJson }}
  {{- end }}
