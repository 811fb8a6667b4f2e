version: 1
metrics: {dialects: [dcgm, xpum]}
