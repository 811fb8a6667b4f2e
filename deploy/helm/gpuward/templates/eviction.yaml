{{- /* The rights follow from the config, including its entries for single nodes. */}}
{{- $evicts := .Values.evictPods }}
{{- $warns := .Values.podEvents }}
{{- $idle := false }}
{{- $idleEnds := false }}
{{- range prepend (.Values.config.nodes | default list) .Values.config }}
{{- $kube := .kube | default dict }}
{{- range $mode := list "volcano" "dra" }}
{{- $section := get $kube $mode }}
{{- if and (get $.Values $mode) (kindIs "map" $section) }}
{{- $evicts = or $evicts (eq (toString $section.enforcement) "evict") }}
{{- end }}
{{- end }}
{{- $rules := .idle | default dict }}
{{- $idle = or $idle (has (toString $rules.enforce) (list "on" "true")) }}
{{- $idleEnds = or $idleEnds (ne (toString ($rules.end_after | default "never")) "never") }}
{{- $evicts = or $evicts (ne (toString ((.repair | default dict).deadline | default "none")) "none") }}
{{- end }}
{{- if or $warns $idle }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}-pod-events"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ .Release.Name }}-pod-events"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}-pod-events"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
{{- end }}
{{- if or $evicts (and $idle $idleEnds) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}-eviction"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ .Release.Name }}-eviction"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}-eviction"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
{{- if .Values.admissionPolicies }}
---
# These policies limit each gpuward pod to evicting its own node's pods, which RBAC cannot do. The
# first makes gpuward label its evictions, so that the second costs other evictions nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-eviction-label"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  validations:
    - expression: "'gpuward.io/eviction' in object.metadata.?labels.orValue({})"
      message: gpuward's evictions must have the label gpuward.io/eviction
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-eviction-label"}
spec:
  policyName: "{{ .Release.Name }}-eviction-label"
  validationActions: [Deny]
---
# An eviction does not name the pod's node, so this policy is checked against each pod of the
# eviction's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-own-evictions"}
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: gpuward.io/eviction, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  validations:
    - expression: >-
        params.metadata.name != request.name ||
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [params.spec.?nodeName.orValue('')]
      message: gpuward may evict only the pods of the node that its own pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-own-evictions"}
spec:
  policyName: "{{ .Release.Name }}-own-evictions"
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
  validationActions: [Deny]
{{- end }}
{{- end }}
