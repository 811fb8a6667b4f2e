{{- if .Values.volcano }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}-volcano"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-vgpu-device-config, volcano-vgpu-node-config]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ .Release.Name }}-volcano"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}-volcano"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
{{- if .Values.admissionPolicies }}
---
# This policy limits each gpuward pod to its own node's pods and to Volcano's annotations, which
# RBAC cannot do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-own-pods"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  variables:
    - {name: ours, expression: "'^volcano[.]sh/(bind-phase|devices-to-allocate|vgpu-time)$'"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [object.spec.?nodeName.orValue('')]
      message: gpuward may change only the pods of the node that its own pod runs on
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(k, k.matches(variables.ours) ||
        k in variables.before && variables.before[k] == variables.after[k]) &&
        variables.before.all(k, k in variables.after)
      message: gpuward may change only a pod's annotations that record the allocation of its vGPUs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-own-pods"}
spec:
  policyName: "{{ .Release.Name }}-own-pods"
  validationActions: [Deny]
{{- end }}
{{- end }}
