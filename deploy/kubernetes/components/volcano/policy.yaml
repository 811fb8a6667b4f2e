# This policy limits each gpuward pod to its own node's pods and to Volcano's annotations, which
# RBAC cannot do.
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
metadata: {name: gpuward-own-pods}
spec:
  policyName: gpuward-own-pods
  validationActions: [Deny]
