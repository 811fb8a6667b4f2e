# gpuward's settings. `gpuward config check` shows what this file means for this node, and
# `systemctl reload gpuward` applies it. All keys are in share/doc/gpuward/docs/configuration.md.
version: 1

# listen: ":9490"                    # Let other hosts scrape /metrics. It takes a restart.
# metrics: {dialects: [dcgm]}        # Also serve dcgm-exporter's names.
# otlp: {endpoint: "http://c:4318"}  # Push metrics and events to an OpenTelemetry Collector.
# devices: {exclude: [0]}            # Never read, show or change these GPUs.
