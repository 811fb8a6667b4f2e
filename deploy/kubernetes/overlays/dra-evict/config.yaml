version: 1
metrics: {dialects: [dcgm, xpum]}
kube: {dra: {enforcement: evict}}
