# These policies limit each gpuward pod to evicting its own node's pods, which RBAC cannot do. The
# first makes gpuward label its evictions, so that the second costs other evictions nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-eviction-label}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:gpuward:gpuward'
  validations:
    - expression: "'gpuward.io/eviction' in object.metadata.?labels.orValue({})"
      message: gpuward's evictions must have the label gpuward.io/eviction
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpuward-eviction-label}
spec:
  policyName: gpuward-eviction-label
  validationActions: [Deny]
---
# An eviction does not name the pod's node, so this policy is checked against each pod of the
# eviction's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-own-evictions}
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: gpuward.io/eviction, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:gpuward:gpuward'
  validations:
    - expression: >-
        params.metadata.name != request.name ||
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [params.spec.?nodeName.orValue('')]
      message: gpuward may evict only the pods of the node that its own pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpuward-own-evictions}
spec:
  policyName: gpuward-own-evictions
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
  validationActions: [Deny]
