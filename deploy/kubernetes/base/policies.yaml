# A monitoring resource opens every GPU of a node, and no quota on GPUs counts it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-monitoring}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: restricted
      expression: >-
        ['gpuward.io/monitoring', 'gpu.intel.com/monitoring',
        'gpu.intel.com/i915_monitoring', 'gpu.intel.com/xe_monitoring']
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
metadata: {name: gpuward-monitoring}
spec:
  policyName: gpuward-monitoring
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: gpuward.io/monitoring, operator: NotIn, values: [allowed]}
---
# This policy limits each gpuward pod to its own node, to the GPU labels and to gpuward's own
# cordon and taint, which RBAC cannot do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuward-own-node}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: is-gpuward
      expression: request.userInfo.username == 'system:serviceaccount:gpuward:gpuward'
  variables:
    - name: ours
      expression: >-
        '^(nvidia[.]com|(beta[.])?amd[.]com|gpu[.]intel[.]com|intel[.]feature[.]node[.]kubernetes[.]io|gpuward[.]io)/'
    - {name: after, expression: "object.metadata.?labels.orValue({})"}
    - {name: before, expression: "oldObject.metadata.?labels.orValue({})"}
    - name: ourNotes
      expression: "'^(gpuward[.]io/(cordon|repair)|volcano[.]sh/node-vgpu-(register|handshake)|hamivgpu)$'"
    - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
    - name: otherTaints
      expression: >-
        [object, oldObject].map(node, node.spec.?taints.orValue([]).filter(taint,
        taint.key != 'gpuward.io/repair' || taint.effect != 'NoSchedule'))
    - {name: cordoned, expression: "object.spec.?unschedulable.orValue(false)"}
    - {name: wasCordoned, expression: "oldObject.spec.?unschedulable.orValue(false)"}
    - {name: marked, expression: "'gpuward.io/cordon' in variables.notes"}
    - {name: wasMarked, expression: "'gpuward.io/cordon' in variables.oldNotes"}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
        == [object.metadata.name]
      message: gpuward may change only the node that its pod runs on
    - expression: >-
        (object.spec == oldObject.spec || variables.otherTaints[0] == variables.otherTaints[1] &&
        object.spec.?podCIDR == oldObject.spec.?podCIDR &&
        object.spec.?podCIDRs == oldObject.spec.?podCIDRs &&
        object.spec.?providerID == oldObject.spec.?providerID &&
        object.spec.?externalID == oldObject.spec.?externalID &&
        object.spec.?configSource == oldObject.spec.?configSource) &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(k, k.matches(variables.ours) ||
        k in variables.before && variables.before[k] == variables.after[k]) &&
        variables.before.all(k, k.matches(variables.ours) || k in variables.after) &&
        variables.notes.all(k, k.matches(variables.ourNotes) ||
        k in variables.oldNotes && variables.oldNotes[k] == variables.notes[k]) &&
        variables.oldNotes.all(k, k.matches(variables.ourNotes) || k in variables.notes)
      message: besides a node's status, gpuward may change only the labels of GPUs, Volcano's list of them and its own cordon and taint
    - expression: >-
        variables.wasCordoned ? variables.wasMarked || variables.cordoned && !variables.marked :
        !variables.cordoned || variables.marked
      message: gpuward must mark its cordon with gpuward.io/cordon, and may not change anybody else's
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpuward-own-node}
spec:
  policyName: gpuward-own-node
  validationActions: [Deny]
