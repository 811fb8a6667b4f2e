{{- if .Values.dra }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.gpuward.io}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpuward.io' && device.attributes['gpuward.io'].type == 'gpu'"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: partition.gpuward.io}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpuward.io' && device.attributes['gpuward.io'].type == 'partition'"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: nvidia.gpuward.io}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpuward.io' && device.attributes['gpuward.io'].vendor == 'nvidia'"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: amd.gpuward.io}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpuward.io' && device.attributes['gpuward.io'].vendor == 'amd'"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: intel.gpuward.io}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpuward.io' && device.attributes['gpuward.io'].vendor == 'intel'"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}-dra"}
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ .Release.Name }}-dra"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}-dra"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
{{- if .Values.admissionPolicies }}
---
# This policy limits each gpuward pod to its own node's ResourceSlices, which RBAC cannot do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "{{ .Release.Name }}-own-slices"}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  variables:
    - {name: slice, expression: "request.operation == 'DELETE' ? oldObject.spec : object.spec"}
  validations:
    - expression: >-
        variables.slice.driver == 'gpuward.io' &&
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [variables.slice.?nodeName.orValue('')]
      message: gpuward may change only its own slices, of the node that its pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "{{ .Release.Name }}-own-slices"}
spec:
  policyName: "{{ .Release.Name }}-own-slices"
  validationActions: [Deny]
{{- end }}
{{- end }}
