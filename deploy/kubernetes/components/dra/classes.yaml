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
