# This policy limits each gpuward pod to its own node's ResourceSlices, which RBAC cannot do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-own-slices}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:gpuward:gpuward'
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
metadata: {name: gpuward-own-slices}
spec:
  policyName: gpuward-own-slices
  validationActions: [Deny]
