version: 1
metrics: {dialects: [dcgm, xpum]}
kube: {volcano: {enforcement: evict}}
