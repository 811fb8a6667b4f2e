# For `promtool test rules`. A GPU's UUID says what is the matter with it. Each check lists every
# alert that fires, so the GPUs that it leaves out are the ones that have to stay quiet.
rule_files: [../../../deploy/helm/gpuward/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a broken GPU raises one alert, and a passing fault none
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_health{uuid="sound", state="ok"}', values: 1x20}
      - {series: 'gpuward_gpu_health{uuid="sound", state="lost"}', values: 0x20}
      - {series: 'gpuward_gpu_health{uuid="sound", state="failed"}', values: 0x20}
      - {series: 'gpuward_gpu_health{uuid="sound", state="unresponsive"}', values: 0x20}
      - {series: 'gpuward_gpu_health{uuid="lost", state="lost", instance="gpu01:9490"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="lost", instance="gpu01:9490"}', values: 0x20}
      - {series: 'gpuward_gpu_health{uuid="hung", state="unresponsive"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="hung"}', values: 0x20}
      - {series: 'gpuward_gpu_health{uuid="hiccup", state="unresponsive"}', values: 0x18 1 1}
      - {series: 'gpuward_gpu_health{uuid="wedged", state="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="wedged", code="wedged", severity="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_health{uuid="ecc", state="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="ecc", code="xid_48", severity="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="ecc", code="ecc_uncorrected", severity="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="intel", code="cache_uncorrected", severity="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="intel", code="non_compute_uncorrected", severity="failed"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="cleared", code="ecc_uncorrected", severity="failed"}', values: 1x9 stale}
      # The same UUID on another node, with another fault.
      - {series: 'gpuward_gpu_health{uuid="intel", state="failed", instance="gpu02:9490"}', values: 1x20}
    promql_expr_test:
      - expr: &firing count by (alertname, uuid) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuLost", uuid="lost"}', value: 1}
          - {labels: '{alertname="GpuUnresponsive", uuid="hung"}', value: 1}
          - {labels: '{alertname="GpuFailed", uuid="wedged"}', value: 1}
          - {labels: '{alertname="GpuFailed", uuid="intel"}', value: 1}
          - {labels: '{alertname="GpuUncorrectedErrors", uuid="ecc"}', value: 1}
          - {labels: '{alertname="GpuUncorrectedErrors", uuid="intel"}', value: 1}
    alert_rule_test:
      - alertname: GpuLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, state: lost, uuid: lost, instance: "gpu01:9490"}
            exp_annotations:
              summary: GPU lost on gpu01:9490 is lost
              description: >-
                It has fallen off the bus, or its driver is gone. Run `gpuward health` on the node
                for the reason. Drain the node and reboot it, and reseat the card if it stays away.
                If it was taken out on purpose, run `gpuward health accept --gpu lost`.

  - name: a fault that has an alert of its own raises no general one
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_health{uuid="lemon", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="lemon", code="repeat_offender", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_health{uuid="wrong", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="wrong", code="diag_fp32", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="wrong", code="diag_bf16", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_health{uuid="withdrawn", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="withdrawn", code="in_repair", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_health{uuid="waiting", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="waiting", code="in_repair", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="waiting", code="xid_48", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_health{uuid="a", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="a", code="fabric_not_started", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_health{uuid="b", state="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="b", code="fabric_not_started", severity="failed"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="link", code="link_down", severity="warning"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="link", code="fewer_links", severity="warning"}', values: 1x70}
      - {series: 'gpuward_gpu_finding{uuid="spares", code="remap_banks_exhausted", severity="warning"}', values: 1x70}
      - {series: 'gpuward_gpu_notice{uuid="odd", code="differs_vbios"}', values: 1x70}
      - {series: 'gpuward_gpu_notice{uuid="bug", code="xid_31"}', values: 1x70}
      - {series: 'gpuward_node_finding{code="sxid_20034", severity="failed"}', values: 1x70}
      - {series: 'gpuward_node_finding{code="port_flapping:mlx5_0/1", severity="warning"}', values: 1x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="GpuNeedsReplacement", uuid="lemon"}', value: 1}
          - {labels: '{alertname="GpuFailedTest", uuid="wrong"}', value: 1}
          - {labels: '{alertname="GpuFailed", uuid="waiting"}', value: 1}
          - {labels: '{alertname="GpuFabricFailed"}', value: 1}
          - {labels: '{alertname="GpuLinkDown", uuid="link"}', value: 1}
          - {labels: '{alertname="GpuMemoryDegrading", uuid="spares"}', value: 1}
          - {labels: '{alertname="GpuNotice", uuid="odd"}', value: 1}
          - {labels: '{alertname="GpuNodeFailed"}', value: 1}
          - {labels: '{alertname="GpuNodeWarning"}', value: 1}

  - name: a warning that lasts raises one alert, and a notice none
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_finding{uuid="worn", code="ecc_corrected_rate", severity="warning"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="remap", code="memory_repair_pending", severity="warning"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="link", code="link_failed", severity="warning"}', values: 1x20}
      - {series: 'gpuward_gpu_finding{uuid="once", code="pcie_errors", severity="warning"}', values: _x10 1x10}
      - {series: 'gpuward_gpu_finding{uuid="bug", code="xid_31", severity="ok"}', values: 1x20}
      - {series: 'gpuward_ecc_corrected_volatile_errors_total{uuid="few"}', values: 0+1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuMemoryDegrading", uuid="worn"}', value: 1}
          - {labels: '{alertname="GpuMemoryDegrading", uuid="remap"}', value: 1}
          - {labels: '{alertname="GpuWarning", uuid="link"}', value: 1}

  - name: heat and brakes are throttling, and the power limit and idling are not
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_up{uuid="hot"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="hot"}', values: 1x8 0 1x10}
      - {series: 'gpuward_busy_seconds_total{uuid="hot"}', values: 0+55x20}
      - {series: 'gpuward_gpu_finding{uuid="hot", code="thermal_throttling", severity="warning"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="hot-mig"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="hot-mig"}', values: 1x20}
      - {series: 'gpuward_throttle_idle_active{uuid="hot-mig"}', values: 0x20}
      - {series: 'gpuward_gpu_up{uuid="hotter"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="hotter"}', values: 1x20}
      - {series: 'gpuward_throttle_hardware_thermal_active{uuid="hotter"}', values: 1x20}
      - {series: 'gpuward_throttle_hardware_slowdown_active{uuid="hotter"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="braked"}', values: 1x20}
      - {series: 'gpuward_throttle_power_brake_active{uuid="braked"}', values: 1x20}
      - {series: 'gpuward_throttle_hardware_slowdown_active{uuid="braked"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="slowed"}', values: 1x20}
      - {series: 'gpuward_throttle_hardware_slowdown_active{uuid="slowed"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="flicker"}', values: 1x20}
      - {series: 'gpuward_throttle_hardware_slowdown_active{uuid="flicker"}', values: 0x9 1 0x4 1 0x3}
      - {series: 'gpuward_gpu_up{uuid="capped"}', values: 1x20}
      - {series: 'gpuward_throttle_power_cap_active{uuid="capped"}', values: 1x20}
      - {series: 'gpuward_throttle_current_limit_active{uuid="capped"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="capped"}', values: 0x20}
      - {series: 'gpuward_gpu_up{uuid="idle"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="idle"}', values: 1x20}
      - {series: 'gpuward_busy_seconds_total{uuid="idle"}', values: 7x20}
      - {series: 'gpuward_gpu_up{uuid="idle-mig"}', values: 1x20}
      - {series: 'gpuward_throttle_thermal_active{uuid="idle-mig"}', values: 1x20}
      - {series: 'gpuward_throttle_idle_active{uuid="idle-mig"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="no-sensors"}', values: 1x20}
      - {series: 'gpuward_gpu_up{uuid="unread"}', values: 1x17 0x2}
      - {series: 'gpuward_throttle_hardware_thermal_active{uuid="unread"}', values: 1x17 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuThrottledByHeat", uuid="hot"}', value: 1}
          - {labels: '{alertname="GpuThrottledByHeat", uuid="hot-mig"}', value: 1}
          - {labels: '{alertname="GpuThrottledByHeat", uuid="hotter"}', value: 1}
          - {labels: '{alertname="GpuThrottledByHardware", uuid="braked"}', value: 1}
          - {labels: '{alertname="GpuThrottledByHardware", uuid="slowed"}', value: 1}

  - name: readings are stale unless the GPU sleeps, is detached or is only read seldom
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_up{uuid="stale"}', values: 0x10}
      - {series: 'gpuward_gpu_up{uuid="slow"}', values: 0 1 0 0 1 0 0 1 0 0 0}
      - {series: 'gpuward_gpu_finding{uuid="slow", code="slow_driver", severity="warning"}', values: 1x10}
      - {series: 'gpuward_gpu_up{uuid="detached"}', values: 0x10}
      - {series: 'gpuward_gpu_finding{uuid="detached", code="detached", severity="warning"}', values: 1x10}
      - {series: 'gpuward_gpu_up{uuid="asleep"}', values: 1x10}
      - {series: 'gpuward_gpu_suspended{uuid="asleep"}', values: 1x10}
      - {series: 'gpuward_gpu_up{uuid="seldom"}', values: 1x10}
      - {series: 'gpuward_sample_age_seconds{uuid="seldom"}', values: 0+60x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GpuReadingsStale", uuid="stale"}', value: 1}
          - {labels: '{alertname="GpuReadingsStale", uuid="slow"}', value: 1}

  - name: an agent is down for as long as it is a target, whatever its job is called
    interval: 1m
    input_series:
      - {series: 'up{job="gpuward", instance="never-seen"}', values: 0x180}
      - {series: 'up{job="nodes", instance="died"}', values: 1x4 0x175}
      - {series: 'gpuward_build_info{job="nodes", instance="died"}', values: 1x4 stale}
      - {series: 'up{job="nodes", instance="another-exporter"}', values: 0x180}
      - {series: 'up{job="gpuward", instance="restarting"}', values: 1x177 0x2}
      - {series: 'up{job="gpuward", instance="back"}', values: 0x99 1x80}
      - {series: 'up{job="gpuward", instance="replaced-pod"}', values: 1x99 0x60 stale}
      - {series: 'gpuward_build_info{job="gpuward", instance="replaced-pod"}', values: 1x99 stale}
    promql_expr_test:
      - expr: &by-target count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="GpuwardAgentDown", instance="never-seen"}', value: 1}
          - {labels: '{alertname="GpuwardAgentDown", instance="died"}', value: 1}

  - name: a driver is unusable unless the node has no use for it
    interval: 1m
    input_series:
      - {series: 'gpuward_driver_info{instance="upgraded", vendor="nvidia", state="mismatch"}', values: 1x20}
      - {series: 'gpuward_driver_info{instance="sound", vendor="amd", state="ok"}', values: 1x20}
      - {series: 'gpuward_driver_info{instance="no-gpus", vendor="nvidia", state="absent"}', values: 1x20}
      - {series: 'gpuward_driver_info{instance="same-image", vendor="nvidia", state="not_loaded"}', values: 1x20}
    promql_expr_test:
      - expr: *by-target
        eval_time: 20m
        exp_samples: [{labels: '{alertname="GpuDriverUnusable", instance="upgraded"}', value: 1}]

  - name: a claim is idle when its own GPU or partition is known to do nothing
    interval: 1m
    input_series:
      - {series: 'gpuward_owner_claimed{uuid="idle"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="idle"}', values: 0+0.1x70}
      - {series: 'gpuward_running_processes{uuid="idle"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="asleep"}', values: 1x70}
      - {series: 'gpuward_gpu_suspended{uuid="asleep"}', values: 1x70}
      - {series: 'gpuward_owner_claimed{uuid="busy-unseen"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="busy-unseen"}', values: 0+30x70}
      - {series: 'gpuward_running_processes{uuid="busy-unseen"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="bursts"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="bursts"}', values: 0x30 20x39}
      - {series: 'gpuward_owner_claimed{uuid="video"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="video"}', values: 0x70}
      - {series: 'gpuward_encoder_utilization_ratio{uuid="video"}', values: 0.4x70}
      - {series: 'gpuward_owner_claimed{uuid="unavailable"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="unavailable"}', values: 0x70}
      - {series: 'gpuward_gpu_allocation{uuid="unavailable", state="unavailable"}', values: 1x70}
      - {series: 'gpuward_owner_claimed{uuid="unclaimed"}', values: 0x70}
      - {series: 'gpuward_busy_seconds_total{uuid="unclaimed"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="newly-claimed"}', values: _x30 1x40}
      - {series: 'gpuward_busy_seconds_total{uuid="newly-claimed"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="unread"}', values: 1x70}
      - {series: 'gpuward_busy_seconds_total{uuid="h100"}', values: 0+30x70}
      - {series: 'gpuward_owner_claimed{uuid="h100", partition_uuid="idle"}', values: 1x70}
      - {series: 'gpuward_partition_busy_seconds_total{uuid="h100", partition_uuid="idle"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="h100", partition_uuid="busy"}', values: 1x70}
      - {series: 'gpuward_partition_busy_seconds_total{uuid="h100", partition_uuid="busy"}', values: 0+60x70}
      - {series: 'gpuward_owner_claimed{uuid="a100", partition_uuid="empty"}', values: 1x70}
      - {series: 'gpuward_partition_running_processes{uuid="a100", partition_uuid="empty"}', values: 0x70}
      - {series: 'gpuward_owner_claimed{uuid="a100", partition_uuid="unknown"}', values: 1x70}
      - {series: 'gpuward_partition_running_processes{uuid="a100", partition_uuid="unknown"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, uuid, partition_uuid) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="GpuAllocatedButIdle", uuid="idle"}', value: 1}
          - {labels: '{alertname="GpuAllocatedButIdle", uuid="asleep"}', value: 1}
          - {labels: '{alertname="GpuAllocatedButIdle", uuid="h100", partition_uuid="idle"}', value: 1}
          - {labels: '{alertname="GpuAllocatedButIdle", uuid="a100", partition_uuid="empty"}', value: 1}

  - name: a target or a command that fails raises an alert, and a short outage none
    interval: 1m
    input_series:
      - {series: 'gpuward_notify_failures{target="broken"}', values: 0+1x20}
      - {series: 'gpuward_notify_failures{target="hiccup"}', values: 0x17 5 6 7}
      - {series: 'gpuward_on_change_failures{node="broken"}', values: 0x19 1}
      - {series: 'gpuward_on_change_failures{node="sound"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, target, node) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuwardNotifyFailing", target="broken"}', value: 1}
          - {labels: '{alertname="GpuwardOnChangeFailing", node="broken"}', value: 1}

  - name: a stopped breaker raises one alert, however many replicas there are
    interval: 1m
    input_series:
      - {series: 'gpuward_fleet_breaker_stopped{job="stopped", instance="a"}', values: 1x5}
      - {series: 'gpuward_fleet_breaker_stopped{job="stopped", instance="b"}', values: 1x5}
      - {series: 'gpuward_fleet_breaker_stopped{job="sound", instance="c"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GpuRepairStopped", job="stopped"}', value: 1}

  - name: an idle claim names its pod or job, and its node or else its target
    interval: 1m
    input_series:
      - series: gpuward_owner_claimed{node="gpu01", gpu="0", uuid="GPU-a", partition_uuid="MIG-a", namespace="ml", pod="train-0"}
        values: 1x70
      - {series: 'gpuward_partition_busy_seconds_total{uuid="GPU-a", partition_uuid="MIG-a"}', values: 0x70}
      - series: gpuward_owner_claimed{instance="gpu02:9490", gpu="1", uuid="GPU-b", owner_kind="slurm", owner_id="42"}
        values: 1x70
      - {series: 'gpuward_busy_seconds_total{instance="gpu02:9490", uuid="GPU-b"}', values: 0x70}
    alert_rule_test:
      - alertname: GpuAllocatedButIdle
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, node: gpu01, gpu: "0", uuid: GPU-a, partition_uuid: MIG-a, namespace: ml, pod: train-0}
            exp_annotations:
              summary: Pod ml/train-0 leaves a partition of GPU 0 on gpu01 idle
              description: >-
                It has held it for an hour, and done next to no work. Run `gpuward list --gpu MIG-a`
                on the node for its processes, and ask the owner to give it back.
          - exp_labels: {severity: info, instance: "gpu02:9490", gpu: "1", uuid: GPU-b, owner_kind: slurm, owner_id: "42"}
            exp_annotations:
              summary: Slurm 42 leaves GPU 1 on gpu02:9490 idle
              description: >-
                It has held it for an hour, and done next to no work. Run `gpuward list --gpu GPU-b`
                on the node for its processes, and ask the owner to give it back.
