apiVersion: v2
name: gpuward
description: One device plugin, labeller and exporter for NVIDIA, AMD and Intel GPUs
version: 0.1.0
appVersion: 0.1.0
