{{- if .Values.admissionPolicies }}
# A monitoring resource opens every GPU of a node, and no quota on GPUs counts it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-monitoring"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: restricted
      expression: >-
{{- if and (eq (toString (dig "kube" "offer" true .Values.config)) "false") (not (dig "kube" "monitoring" false .Values.config)) }}
        ['gpuward.io/monitoring']
{{- else }}
        ['gpuward.io/monitoring', 'gpu.intel.com/monitoring',
        'gpu.intel.com/i915_monitoring', 'gpu.intel.com/xe_monitoring']
{{- end }}
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - expression: >-
        variables.containers.all(c, variables.restricted.all(name,
        !(name in c.?resources.?limits.orValue({}))))
      reason: Forbidden
      message: GPU monitoring resources are for namespaces labelled gpuward.io/monitoring=allowed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-monitoring"}
spec:
  policyName: "{{ .Release.Name }}-monitoring"
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: gpuward.io/monitoring, operator: NotIn, values: [allowed]}
{{- with .Values.monitoringNamespaces }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson . }}}
{{- end }}
---
# This policy limits each gpuward pod to its own node and to the GPU labels, which RBAC cannot do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-own-node"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  variables:
    - name: ours
      expression: >-
        '^(nvidia[.]com|(beta[.])?amd[.]com|gpu[.]intel[.]com|intel[.]feature[.]node[.]kubernetes[.]io|gpuward[.]io)/'
    - {name: after, expression: "object.metadata.?labels.orValue({})"}
    - {name: before, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: volcanos, expression: "'^(volcano[.]sh/node-vgpu-(register|handshake)|hamivgpu)$'"}
    - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [object.metadata.name]
      message: gpuward may change only the node that its pod runs on
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(k, k.matches(variables.ours) ||
        k in variables.before && variables.before[k] == variables.after[k]) &&
        variables.before.all(k, k.matches(variables.ours) || k in variables.after) &&
        variables.notes.all(k, k.matches(variables.volcanos) ||
        k in variables.oldNotes && variables.oldNotes[k] == variables.notes[k]) &&
        variables.oldNotes.all(k, k.matches(variables.volcanos) || k in variables.notes)
      message: besides a node's status, gpuward may change only the labels of GPUs and Volcano's list of them
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-own-node"}
spec:
  policyName: "{{ .Release.Name }}-own-node"
  validationActions: [Deny]
{{- end }}
