# RBAC cannot say "its own node's pods", or "only these annotations".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-own-pods}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:gpuward:gpuward'
  variables:
    - {name: ours, expression: "'^volcano[.]sh/(bind-phase|devices-to-allocate|vgpu-time)$'"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [object.spec.?nodeName.orValue('')]
      message: gpuward may change only the pods of the node that its own runs on
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(k, k.matches(variables.ours) ||
        k in variables.before && variables.before[k] == variables.after[k]) &&
        variables.before.all(k, k in variables.after)
      message: of a pod, gpuward may change only how far its vGPUs are allocated
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpuward-own-pods}
spec:
  policyName: gpuward-own-pods
  validationActions: [Deny]
