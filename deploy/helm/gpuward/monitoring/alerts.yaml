# Prometheus's rule file, and the spec of the chart's PrometheusRule: docs/alerts.md
#
# Two nodes can have a GPU of the same UUID, so series are matched on their target too. Only some
# scrape configs add `node`, so the texts fall back on `instance`.
groups:
  - name: gpuward
    rules:
      - alert: GpuLost
        expr: gpuward_gpu_health{state="lost"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          # One that the driver no longer lists has no index.
          summary: 'GPU {{ or $labels.gpu $labels.uuid }} on {{ or $labels.node $labels.instance }} is lost'
          description: >-
            It has fallen off the bus, or its driver is gone. Run `gpuward health` on the node for
            the reason. Drain the node and reboot it, and reseat the card if it stays away. If it
            was taken out on purpose, run `gpuward health accept --gpu {{ $labels.uuid }}`.

      - alert: GpuUnresponsive
        expr: gpuward_gpu_health{state="unresponsive"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} does not answer'
          description: >-
            Calls to its driver hang. Run `gpuward events --since 1h` on the node for what came
            before. End its jobs, then run `gpuward reset --gpu {{ $labels.uuid }}`, and reboot if
            that fails.

      - alert: GpuFailed
        expr: |
          gpuward_gpu_health{state="failed"} == 1
          unless on (job, instance, uuid)
            gpuward_gpu_finding{code=~"(ecc|cache|compute|non_compute|ras)_uncorrected"}
          unless on (job, instance, uuid)
            gpuward_gpu_finding{code=~"repeat_offender|sram_threshold|memory_unrepairable|bad_page_limit"}
          unless on (job, instance, uuid)
            gpuward_gpu_finding{code=~"fabric_not_started|fabric_failed|fabric_unhealthy"}
          unless on (job, instance, uuid)
            gpuward_gpu_finding{code=~"diag_.*"}
          unless on (job, instance, uuid) (
            gpuward_gpu_finding{code="in_repair"}
            unless on (job, instance, uuid) gpuward_gpu_finding{severity="failed", code!="in_repair"}
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has failed'
          description: >-
            Run `gpuward health --gpu {{ $labels.uuid }}` on the node for the reason and its cure.
            Most often that is `gpuward repair --gpu {{ $labels.uuid }}`.

      # Findings, since a counter misses errors from before its first scrape and knows no `clear`.
      - alert: GpuUncorrectedErrors
        expr: |
          max without (code, severity) (
            gpuward_gpu_finding{code=~"(ecc|cache|compute|non_compute|ras)_uncorrected"}
          )
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} had an error that ECC could not correct'
          description: >-
            Work that ran at the time may be wrong. Run `gpuward events --gpu {{ $labels.uuid }}` on
            the node for when that was. Let its jobs end, then run
            `gpuward reset --gpu {{ $labels.uuid }}`. If it happens again, have the GPU replaced.

      - alert: GpuNeedsReplacement
        expr: gpuward_gpu_finding{code=~"repeat_offender|sram_threshold|memory_unrepairable|bad_page_limit"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has a fault that no reset mends: {{ $labels.code }}'
          description: >-
            Run `gpuward health --gpu {{ $labels.uuid }}` on the node for the details, and have the
            GPU replaced.

      # One alert for the GPU, since one fault often fails several tests.
      - alert: GpuFailedTest
        expr: max without (code, severity) (gpuward_gpu_finding{code=~"diag_.*"})
        labels: {severity: critical}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has failed a diagnostic test'
          description: >-
            Its results may be wrong. Run `gpuward health --gpu {{ $labels.uuid }}` on the node for
            the tests and what to do. After the repair, run the same tests again, which ends this alert.

      # One alert for the node, since a fabric manager that is not running affects every GPU.
      - alert: GpuFabricFailed
        expr: |
          count without (gpu, uuid, severity) (
            gpuward_gpu_finding{code=~"fabric_not_started|fabric_failed|fabric_unhealthy"}
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'GPUs on {{ or $labels.node $labels.instance }} cannot use their NVSwitch fabric: {{ $labels.code }}'
          description: >-
            CUDA programs cannot start on them. Run `gpuward health` on the node for the reason, and
            check that NVIDIA's fabric manager is running.

      - alert: GpuLinkDown
        expr: |
          max without (code, severity) (
            gpuward_gpu_finding{severity="warning", code=~"link_down|fewer_links"}
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has lost a link to the other GPUs'
          description: >-
            Jobs that span GPUs run slower. Run `gpuward health --gpu {{ $labels.uuid }}` on the node
            for how many links are up, and reset the GPU when it is next free.

      - alert: GpuMemoryDegrading
        expr: |
          gpuward_gpu_finding{
            code=~"ecc_corrected_rate|corrected_error_rate|ecc_deferred|memory_repair_pending|memory_degraded"
          }
          or gpuward_gpu_finding{code=~"channel_repair_pending|tpc_repair_pending|remap_banks_exhausted|ras_deferred"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has memory errors: {{ $labels.code }}'
          description: >-
            No work has been harmed yet. Run `gpuward health --gpu {{ $labels.uuid }}` on the node,
            and `gpuward reset --gpu {{ $labels.uuid }}` when it is next free. If this goes on, have
            the GPU replaced.

      # Flags, since the finding thermal_throttling needs a utilization, which MIG does not give.
      - alert: GpuThrottledByHeat
        expr: |
          (
            avg_over_time(gpuward_throttle_hardware_thermal_active[5m]) > 0.5
            or (
              avg_over_time(gpuward_throttle_thermal_active[5m]) > 0.5
              unless avg_over_time(gpuward_throttle_idle_active[5m]) > 0.5
              unless rate(gpuward_busy_seconds_total[5m]) < 0.1
            )
          )
          and gpuward_gpu_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} is too hot to run at full speed'
          description: >-
            Check the fans, the airflow and the room's temperature. Run
            `gpuward stats --since 1h --gpu {{ $labels.uuid }}` on the node for how hot it has been.

      # Heat sets the flag for a hardware slowdown too.
      - alert: GpuThrottledByHardware
        expr: |
          (
            avg_over_time(gpuward_throttle_power_brake_active[5m]) > 0.5
            or (
              avg_over_time(gpuward_throttle_hardware_slowdown_active[5m]) > 0.5
              unless avg_over_time(gpuward_throttle_hardware_thermal_active[5m]) > 0.5
            )
          )
          and gpuward_gpu_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has had its clocks cut by the hardware'
          description: >-
            This is not its power limit. Check the power supplies and their cables. Run
            `gpuward health --gpu {{ $labels.uuid }}` on the node for which brake it is.

      # Every warning that has no alert of its own. One that happened once passes within 10 minutes.
      - alert: GpuWarning
        expr: |
          gpuward_gpu_finding{
            severity="warning",
            code!~"ecc_corrected_rate|corrected_error_rate|ecc_deferred|memory_repair_pending|memory_degraded",
            code!~"channel_repair_pending|tpc_repair_pending|remap_banks_exhausted|ras_deferred|link_down|fewer_links",
            code!~"thermal_throttling|thermal_brake|power_brake|hardware_slowdown|slow_driver"
          }
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has the warning {{ $labels.code }}'
          description: >-
            Run `gpuward health --gpu {{ $labels.uuid }}` on the node for what it means and its cure.

      # One occurrence passes within 10 minutes, so a notice that lasts an hour keeps coming back.
      - alert: GpuNotice
        expr: |
          gpuward_gpu_notice{
            code=~"differs_ecc_mode|differs_vbios|differs_power_limit|differs_pcie_link|pcie_corrected|ras_corrected"
          }
          or gpuward_gpu_notice{code=~"gpu_hang|gpu_page_fault|engine_reset|programming_error"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has the notice {{ $labels.code }}'
          description: >-
            The GPU is still in service. Run `gpuward health --gpu {{ $labels.uuid }}` on the node for
            what the notice means.

      - alert: GpuNodeFailed
        expr: gpuward_node_finding{severity="failed"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The node {{ or $labels.node $labels.instance }} hands out no GPUs: {{ $labels.code }}'
          description: >-
            A driver, an NVSwitch or a network port has failed. Run `gpuward health` on the node for
            the reason and what to do.

      # A port that stays down fails the node after 4 minutes, and so raises only the alert above.
      - alert: GpuNodeWarning
        expr: gpuward_node_finding{severity="warning", code!="driver_unusable"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The node {{ or $labels.node $labels.instance }} has the warning {{ $labels.code }}'
          description: >-
            Run `gpuward health` on the node for what the warning means and what to do.

      # Not the age of the readings, which is as long as the agent's interval on a sound node.
      - alert: GpuReadingsStale
        expr: |
          (
            gpuward_gpu_up == 0
            or max without (code, severity) (gpuward_gpu_finding{code="slow_driver"})
          )
          unless on (job, instance, uuid) gpuward_gpu_health{state=~"failed|unresponsive|lost"} == 1
          unless on (job, instance, uuid) gpuward_gpu_finding{code="detached"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'GPU {{ $labels.gpu }} on {{ or $labels.node $labels.instance }} has no current readings'
          description: >-
            The agent answers, but its readings of this GPU are too old to serve. Run
            `gpuward health` and `gpuward doctor` on the node, and look for what else keeps the
            driver busy.

      # A target is an agent by its job's name, or by what it has just served. The alert then keeps
      # itself going, which costs less than looking back over days.
      - alert: GpuwardAgentDown
        expr: |
          up == 0 and on (job, instance) (
            up{job="gpuward"}
            or last_over_time(gpuward_build_info[1h])
            or ALERTS{alertname="GpuwardAgentDown"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The agent on {{ or $labels.node $labels.instance }} does not answer'
          description: >-
            No other alert can fire for its GPUs. If the node is up, run `gpuward doctor` on it, and
            read the log of the service or the pod. Prometheus can reach only an agent that was
            started like `gpuward agent --listen :9490`.

      # A server serves this metric too.
      - alert: GpuwardNotifyFailing
        expr: gpuward_notify_failures >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Notifications from {{ or $labels.node $labels.instance }} do not reach {{ $labels.target }}'
          description: >-
            The messages are kept and sent again. Run `gpuward doctor` on that host for the reason.

      - alert: GpuwardOnChangeFailing
        expr: gpuward_on_change_failures > 0
        labels: {severity: warning}
        annotations:
          summary: 'The command in health.on_change has failed on {{ or $labels.node $labels.instance }}'
          description: >-
            Its event is not passed to it again. Run `gpuward doctor` on the node for the reason.

      # A node without GPUs has the state absent or not_loaded. One that had some has lost them.
      - alert: GpuDriverUnusable
        expr: |
          max without (state, version) (
            gpuward_driver_info{state=~"mismatch|not_permitted|unresponsive|error"}
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.vendor }} driver on {{ or $labels.node $labels.instance }} cannot be opened'
          description: >-
            Run `gpuward doctor` on the node for the cause and its cure. After an upgrade of the
            driver, drain the node and reboot it.

      # This metric comes from a fleet's server, and every replica has the same value.
      - alert: GpuRepairStopped
        expr: max without (instance) (gpuward_fleet_breaker_stopped) == 1
        labels: {severity: critical}
        annotations:
          summary: Many nodes have failed together, so all repair has stopped
          description: >-
            Run `gpuward repair breaker` to see which nodes. Look for a common cause, such as power,
            cooling or a new driver, and then run `gpuward repair breaker --reset`.

      # By the device's own work, since a process has no utilization under MIG or ROCm. Where the
      # device has none either, only having no process shows that it is idle.
      - alert: GpuAllocatedButIdle
        expr: |
          gpuward_owner_claimed == 1
          and on (job, instance, uuid, partition_uuid) (
            rate(gpuward_busy_seconds_total[10m]) < 0.01
            or rate(gpuward_partition_busy_seconds_total[10m]) < 0.01
            or (gpuward_running_processes == 0 unless gpuward_busy_seconds_total)
            or (gpuward_partition_running_processes == 0 unless gpuward_partition_busy_seconds_total)
            or gpuward_gpu_suspended == 1
          )
          unless on (job, instance, uuid) (
            gpuward_gpu_allocation{state="unavailable"} == 1
            or avg_over_time(gpuward_encoder_utilization_ratio[10m]) > 0.01
            or avg_over_time(gpuward_decoder_utilization_ratio[10m]) > 0.01
            or avg_over_time(gpuward_media_utilization_ratio[10m]) > 0.01
          )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ if $labels.pod }}Pod {{ $labels.namespace }}/{{ $labels.pod }}
            {{- else }}{{ title $labels.owner_kind }} {{ $labels.owner_id }}{{ end }} leaves
            {{ if $labels.partition_uuid }}a partition of {{ end }}GPU {{ $labels.gpu }} on
            {{ or $labels.node $labels.instance }} idle
          description: >-
            It has held it for an hour, and done next to no work. Run
            `gpuward list --gpu {{ or $labels.partition_uuid $labels.uuid }}` on the node for its
            processes, and ask the owner to give it back.
