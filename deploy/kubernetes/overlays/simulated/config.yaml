version: 1
metrics: {dialects: [dcgm, xpum]}
kube: {dev_root: /run/gpuward/sim/nodes}
