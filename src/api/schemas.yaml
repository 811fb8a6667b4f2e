# The schemas of the API's documents, in OpenAPI 3.0. The agent and the server embed them in
# /openapi.json, and the web pages' TypeScript types are generated from them. web/schemas.js does
# both, and makes each property required unless it has `x-optional`.
#
# tests/e2e/test_openapi.py fails if a response has a field that is missing here. docs/api.md
# explains the fields at length.

# These are abbreviations for use below. They are not published.
types:
  - &string {type: string}
  - &integer {type: integer}
  - &number {type: number}
  - &boolean {type: boolean}
  - &time {type: string, format: date-time}
  - &strings {type: array, items: *string}
  - &string_or_null {type: string, nullable: true}
  - &integer_or_null {type: integer, nullable: true}
  - &number_or_null {type: number, nullable: true}
  - &time_or_null {<<: *time, nullable: true}
  - &optional_string {<<: *string_or_null, x-optional: true}
  - &counts {type: object, additionalProperties: *integer}
  - &metrics {type: object, additionalProperties: *number}
  - &missing {type: object, additionalProperties: {$ref: "#/components/schemas/MissingReason"}}
  - &health {$ref: "#/components/schemas/Health"}
  - &health_or_null {<<: *string_or_null, enum: [ok, warning, failed, unresponsive, lost, null]}
  - &allocation {$ref: "#/components/schemas/Allocation"}
  - &node_state {$ref: "#/components/schemas/NodeState"}
  - &outcome {$ref: "#/components/schemas/Outcome"}
  - &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}
  - &processes {type: array, items: {$ref: "#/components/schemas/Process"}}
  - &holders
    {type: array, nullable: true, items: {$ref: "#/components/schemas/Holder"},
     description: It is null if the holders are unknown.}
  - &compared_property {$ref: "#/components/schemas/ComparedProperty"}
  - &events {type: array, items: {$ref: "#/components/schemas/GpuEvent"}}
  - &points {type: array, items: {$ref: "#/components/schemas/Point"}}
  - &as_of
    <<: *time
    x-optional: true
    description: When the node last sent records, if a server answers from those because the node is away.
  - &store_error
    {<<: *string_or_null, description: The reason why stored records may be missing.}

schemas:
  # Parts that several documents share.

  Text: *string
  Health: {type: string, enum: [ok, warning, failed, unresponsive, lost]}
  Allocation: {type: string, enum: [unallocated, shared, exclusive, unavailable]}
  NodeState: {type: string, enum: [up, down, drained, unknown]}
  MissingReason:
    type: string
    enum: [not_supported, not_permitted, disabled, suspended, stale, error]
  Outcome:
    type: string
    enum: [unknown, done, unchanged, pending, planned, refused, expired, failed, partial]

  Heading:
    description: The fields that open every document about one node.
    type: object
    properties: &heading
      node: *string
      source: {type: string, enum: [agent, on_demand]}
      simulated: *boolean
      time: *time

  GpuIdentity:
    description: The fields that identify a GPU. The index is null if the GPU has vanished.
    type: object
    properties: &gpu_identity
      index: *integer_or_null
      uuid: *string
      vendor: *string
      name: *string_or_null
      pci_address: *string_or_null

  PartitionIdentity:
    description: The fields that identify a partition of a GPU.
    type: object
    properties: &partition_identity
      uuid: *string
      profile: *string_or_null
      gpu_instance: *integer_or_null

  Readings:
    description: Each metric is either in metrics with its value, or in missing with a reason.
    type: object
    properties: &readings
      metrics: *metrics
      missing: *missing

  Finding:
    description: Something that a health check has found, and what to do about it.
    type: object
    properties: {code: *string, severity: *health, message: *string, since: *time, action: *string}

  Drain: &drain
    description: Why a node is drained, and how to put it back in service.
    type: object
    properties: {message: *string, action: *string}

  NodeItself:
    description: The health of the node apart from its GPUs. Its findings include notices.
    type: object
    properties: &node_itself
      node_health: *health
      node_findings: *findings
      drain: {<<: *drain, nullable: true}
      network_ports:
        description: The InfiniBand and RoCE ports that are active, or that have been active.
        type: array
        items: {type: object, properties: {name: *string, active: *boolean}}

  Owner:
    description: >-
      A job, a pod, a container, a diagnostic run or a `gpuward run --gpus`. Only a pod has the
      optional fields.
    type: object
    properties:
      kind: {type: string, enum: [slurm, torque, pod, container, other, diag, pbs, run]}
      id: *string
      namespace: *optional_string
      name: *optional_string
      container: *optional_string
      container_id: *optional_string

  Process: &process
    description: A process that uses a GPU.
    type: object
    properties: &process_fields
      pid: *integer
      name: *string_or_null
      user: *string_or_null
      uid: *integer_or_null
      contexts: {type: array, items: {type: string, enum: [compute, graphics, mps]}}
      partition_uuid: *string_or_null
      memory_used_bytes: *number_or_null
      utilization_ratio: *number_or_null
      owners: {type: array, items: {$ref: "#/components/schemas/Owner"}}
      owner_labels: {type: array, items: *string}

  RunningProcess:
    description: A process that is on a GPU now.
    type: object
    properties: &running_process
      <<: *process_fields
      age_seconds: *number_or_null
      idle_seconds:
        <<: *number_or_null
        description: >-
          How long the process has done no work on the device. It is 0 while the process works, and
          null if the readings do not show whether it does.
      idle_is_lower_bound:
        {<<: *boolean, description: Whether the process may have been idle for longer.}
      cpu_cores: {<<: *number_or_null, description: How many CPUs the process keeps busy.}

  Processes:
    description: A node's processes. One that uses several devices is listed once for each.
    type: object
    properties:
      <<: *heading
      processes_shown: {type: string, enum: [all, own, none]}
      incomplete_gpus:
        {<<: *strings, description: The UUIDs of the GPUs that may have further processes.}
      processes:
        type: array
        items:
          type: object
          properties: {<<: *running_process, gpu_index: *integer_or_null, gpu_uuid: *string}

  Holder:
    description: >-
      A job, a pod or a user that holds a GPU. The id of a pod is its name, or its UID if the
      namespace is null. Only an operator or an admin gets the user.
    type: object
    properties:
      kind: {type: string, enum: [slurm, torque, pod, container, other, diag, pbs, user]}
      id: *string_or_null
      account: *string_or_null
      namespace: *string_or_null
      user: *string_or_null
      claimed: *boolean
      label: *string

  # A node's present state.

  Gpus:
    description: A node's drivers, and its GPUs with their latest readings.
    type: object
    properties:
      <<: [*heading, *node_itself]
      processes_shown: {type: string, enum: [all, own, none]}
      drivers:
        type: array
        items:
          type: object
          properties: {vendor: *string, state: *string, version: *string, message: *string}
      gpus: {type: array, items: {$ref: "#/components/schemas/Gpu"}}

  Gpu:
    type: object
    properties:
      <<: [*gpu_identity, *readings]
      pci_id: *string_or_null
      minor: *integer_or_null
      numa_node: *integer_or_null
      attributes: {type: object, additionalProperties: *string}
      age_seconds: *number_or_null
      health: *health
      reasons: *findings
      notices: *findings
      compute_mode: *string_or_null
      allocation: *allocation
      state: &device_state
        description: The allocation, or drained if only the node's drain keeps new jobs away.
        type: string
        enum: [unallocated, shared, exclusive, unavailable, drained]
      repair:
        description: The GPU's repair, until it has ended.
        type: object
        nullable: true
        properties:
          id: *string
          remedy: *string
          step: *string
          step_since: *time
          message: *string_or_null
          action: *string_or_null
      suspended: *boolean
      claims:
        type: array
        items:
          type: object
          properties:
            owner: {$ref: "#/components/schemas/Owner"}
            label: *string
            partition_uuid: *string_or_null
            memory_share_bytes: *number_or_null
            utilization_share_ratio: *number_or_null
      engines:
        type: array
        items:
          type: object
          properties:
            kind: {type: string, enum: [render, copy, video, video_enhance, compute, other]}
            instance: *integer_or_null
            tile: *integer_or_null
            utilization_ratio: *number
      tiles: {type: array, items: {type: object, properties: {<<: *readings, tile: *integer}}}
      partitions:
        type: array
        items:
          type: object
          properties:
            <<: [*partition_identity, *readings]
            compute_instance: *integer
            health: *health
            allocation: *allocation
            state: *device_state
      processes: {type: array, items: {$ref: "#/components/schemas/RunningProcess"}}
      holders: {<<: *holders, x-optional: true, description: Only a fleet's server gives it.}

  Topology:
    description: How a node's GPUs are connected to its CPUs and to each other.
    type: object
    properties:
      <<: *heading
      gpus:
        type: array
        items:
          type: object
          properties:
            <<: *gpu_identity
            numa_node: *integer_or_null
            cpus: *string_or_null
            peers: {type: array, items: {$ref: "#/components/schemas/Peer"}}

  Peer:
    description: The connection from one GPU to another.
    type: object
    properties:
      index: *integer_or_null
      uuid: *string
      pcie:
        type: string
        enum: [unknown, same_board, one_switch, several_switches, host_bridge, numa_node,
               across_numa_nodes]
      links: *integer
      through_switch: *boolean

  NodeHealth:
    description: The health of a node and of each of its GPUs.
    type: object
    properties:
      <<: [*heading, *node_itself]
      status: {type: string, enum: [ok, warning, critical, unknown]}
      store_error: *store_error
      kernel_log_error: *string_or_null
      checks: &checks
        description: The result of each check. It is present only with the parameter verbose.
        x-optional: true
        type: array
        items:
          type: object
          properties:
            name: *string
            result: {type: string, enum: [passed, failed, not_possible]}
            reason: *string
      gpus:
        type: array
        items:
          type: object
          properties:
            <<: *gpu_identity
            checks: *checks
            health: *health
            reasons: *findings
            notices: *findings
            xids: {<<: *counts, description: How often each Xid has occurred since boot.}

  Catalogue:
    description: What each metric means.
    type: object
    properties:
      metrics:
        type: array
        items:
          type: object
          properties: {key: *string, unit: *string_or_null, meaning: *string, caveat: *string}

  # A node's past.

  GpuEvent:
    description: An Xid, another error from the kernel log, or the start or the end of a finding.
    type: object
    properties: &event
      id: *integer
      time: *time
      kind: {type: string, enum: [raised, cleared, xid, kernel, job_raised, job_cleared]}
      code: *string
      severity: *health
      cause: {type: string, enum: [unknown, hardware, application]}
      index: *integer_or_null
      uuid: {<<: *string, description: It is empty if the event is about the node itself.}
      partition_uuid: *string_or_null
      health: *health
      message: *string
      action: *string_or_null
      xid: *integer_or_null
      process: {<<: *process, nullable: true}
      detail: *string_or_null
      job_id: {<<: *string_or_null, description: The job of a job_raised or job_cleared event.}
      subject:
        <<: *string
        x-optional: true
        description: The name that the GPU has now. Only a list of a node's events has this field.

  StreamedEvent:
    description: The data of one server-sent event.
    type: object
    properties: {<<: *event, node: *string, simulated: *boolean}

  Events:
    type: object
    properties: {<<: *heading, store_error: *store_error, events: *events, as_of: *as_of}

  Statistic:
    description: One metric over a period. The points of a history have no max_at.
    type: object
    properties: {min: *number, mean: *number, max: *number, max_at: {<<: *time, x-optional: true}}

  DeviceUsage:
    description: How a GPU or a partition was used. Only a job or a run has gpu_hours and stuck_seconds.
    type: object
    properties: &device_usage
      scope: {type: string, enum: [device, process]}
      coverage_ratio: *number
      gpu_hours: {<<: *number, x-optional: true}
      energy_joules: *number_or_null
      energy_divided_by:
        type: array
        items: {type: string, enum: [size, utilization, memory, equal_parts]}
      shared_seconds: *number
      idle_ratio: *number_or_null
      stuck_seconds: {<<: *number, x-optional: true}
      throttled_seconds:
        type: object
        properties: {any: *number_or_null, power: *number_or_null, thermal: *number_or_null}
      metrics: &statistics
        {type: object, additionalProperties: {$ref: "#/components/schemas/Statistic"}}
      missing: *missing
      timeline:
        description: A job's use in at most 32 equal steps from its start.
        type: object
        x-optional: true
        properties:
          step_seconds: *number
          seconds: {type: array, items: *number}
          utilization_ratio: &numbers_or_nulls {type: array, items: *number_or_null}
          sm_active_ratio: *numbers_or_nulls
          power_watts: *numbers_or_nulls
          peak_memory_bytes: *numbers_or_nulls

  PastGpuIdentity:
    description: The fields that identify a GPU in a summary or a history.
    type: object
    properties: &past_gpu_identity
      {index: *integer_or_null, uuid: *string, name: *string_or_null, serial: *string_or_null}

  UsageSummary:
    description: How GPUs were used over a period.
    type: object
    properties: &usage_summary
      start: *time
      end: *time
      seconds: *number
      energy_joules: *number_or_null
      gpus:
        type: array
        items:
          type: object
          properties: &gpu_usage
            <<: [*past_gpu_identity, *device_usage]
            partitions:
              type: array
              items: {type: object, properties: {<<: [*partition_identity, *device_usage]}}
      fault_count: *integer
      faults: *events

  Stats:
    type: object
    properties: {<<: [*heading, *usage_summary], store_error: *store_error, as_of: *as_of}

  Diagnosis:
    description: One conclusion about a job or a run. docs/diagnoses.md explains the codes.
    type: object
    properties:
      code:
        type: string
        enum: [stuck, straggler, memory_growing, input_bound, unused_gpu, near_memory_limit,
               throttled, would_fit_smaller]
      title: *string
      start: *time
      end: *time
      ongoing: *boolean
      gpus:
        description: The GPUs that it singles out, with the worst first.
        type: array
        items:
          type: object
          properties:
            {node: *string_or_null, index: *integer_or_null, uuid: *string, rank: *integer_or_null,
             partition_uuid: *string_or_null}
      evidence: *string
      advice: *string
      text: {<<: *string, description: The sentence that the commands print. Its times are in RFC 3339.}
      runs_out_at: *time_or_null

  WorkloadSummary:
    description: How a job or a run used the devices that it held.
    type: object
    properties: &workload_summary
      <<: *usage_summary
      gpu_hours: *number
      faults_unknown: {<<: *boolean, description: There may have been more faults than are counted.}
      notes: &notes
        {<<: *strings, description: The sentences that the commands print. Their times are in RFC 3339.}
      gaps:
        type: array
        items:
          type: object
          properties: &gap
            start: *time
            end: *time
            cause: {type: string, enum: [no_agent, paused, detached, no_readings]}
      cpu:
        description: What the processes did with the CPUs in the seconds that were measured.
        type: object
        nullable: true
        properties: &cpu_usage
          seconds: *number
          cpu_seconds: *number
          limit_cores: *number_or_null
          throttled_seconds: *number_or_null
          io_wait_seconds: *number_or_null
      diagnoses: &diagnoses {type: array, items: {$ref: "#/components/schemas/Diagnosis"}}
      diagnosis_note: *string_or_null

  JobIdentity:
    description: Which job this is, and whose. A server leaves out name, user and uid for a viewer.
    type: object
    properties: &job_identity
      id: *string
      kind: {type: string, enum: [manual, slurm, torque, pod, pbs]}
      run: *integer
      name: *string_or_null
      user: *string_or_null
      uid: *integer_or_null
      cluster: *string_or_null
      account: *string_or_null
      partition: *string_or_null
      namespace: *string_or_null
      workload: *string_or_null
      state: &job_state {type: string, enum: [running, stopped, requeued, interrupted]}

  Job:
    type: object
    properties:
      <<: [*workload_summary, *job_identity]
      idle_gpu_hours: *number_or_null
      leftovers: *processes
      warnings: *notes

  JobOverview:
    description: A job's totals over all of its nodes.
    type: object
    properties: &job_overview
      <<: *job_identity
      simulated: *boolean
      start: *time
      end: *time
      nodes: *strings
      host_list: {<<: *string, description: "The nodes in short, such as gpu[01-04]."}
      seconds: *number
      gpu_count: *integer
      gpu_hours: *number
      idle_gpu_hours: *number_or_null
      utilization_ratio: *number_or_null
      peak_memory_bytes: *number_or_null
      energy_joules: *number_or_null
      fault_count: *integer

  FleetJobs:
    type: object
    properties:
      incomplete_nodes: *strings
      notes: *notes
      jobs: {type: array, items: {$ref: "#/components/schemas/JobOverview"}}

  FleetJob:
    description: A job with the GPUs, faults, gaps and leftover processes of all of its nodes.
    type: object
    properties:
      <<: *job_overview
      incomplete_nodes: *strings
      other_matches: *integer
      notes: *notes
      warnings: *notes
      parts:
        description: When the job ran on each node. A GPU's timeline begins at its node's start.
        type: array
        items: {type: object, properties: {node: *string, start: *time, end: *time, state: *job_state}}
      gpus: {type: array, items: {type: object, properties: {<<: *gpu_usage, node: *string}}}
      faults: {type: array, items: {type: object, properties: {<<: *event, node: *string}}}
      gaps: {type: array, items: {type: object, properties: {<<: *gap, node: *string}}}
      leftovers: {type: array, items: {type: object, properties: {node: *string, pid: *integer}}}
      cpus: {type: array, items: {type: object, properties: {<<: *cpu_usage, node: *string}}}
      diagnoses: *diagnoses
      diagnosis_note: *string_or_null

  UsageFigures:
    description: >-
      The figures of a usage report. cost needs prices. A row has the unused capacity only if the
      report is by model, node or day alone.
    type: object
    properties: &usage_figures
      gpu_hours: *number
      idle_gpu_hours: *number_or_null
      utilization_ratio: *number_or_null
      sm_active_ratio: *number_or_null
      energy_joules: *number_or_null
      coverage_ratio: *number_or_null
      cost: {<<: *number_or_null, x-optional: true}
      free_gpu_hours: &optional_number {<<: *number, x-optional: true}
      out_of_service_gpu_hours: *optional_number
      unobserved_gpu_hours: *optional_number
      unused_energy_joules: *optional_number

  UsageReport:
    description: Use by owner over whole UTC days. Each row has the keys that by lists.
    type: object
    properties:
      simulated: *boolean
      start: *time
      end: *time
      first_recorded_day: *string_or_null
      by: {type: array, items: {type: string, enum: [user, account, namespace, model, node, day]}}
      currency: *string_or_null
      incomplete_nodes: *strings
      only_own: *boolean
      notes: *notes
      store_error: *store_error
      total: {$ref: "#/components/schemas/UsageFigures"}
      rows:
        type: array
        items:
          type: object
          properties:
            <<: *usage_figures
            user: *optional_string
            account: *optional_string
            namespace: *optional_string
            model: *optional_string
            node: *optional_string
            day: *optional_string

  Jobs:
    type: object
    properties:
      <<: *heading
      store_error: *store_error
      jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}

  Run:
    description: What `gpuward run --json` prints. No route returns it.
    type: object
    properties:
      <<: [*heading, *workload_summary]
      command: *strings
      given_gpus: *strings
      exit_status: *integer_or_null
      signal: *integer_or_null
      note: *string_or_null

  Point:
    description: One interval of a history. seconds is the time for which it has readings.
    type: object
    properties:
      start: *time
      end: *time
      seconds: *number
      energy_joules: *number_or_null
      metrics: *statistics

  History:
    description: A time series for each GPU and each partition.
    type: object
    properties:
      <<: *heading
      store_error: *store_error
      start: *time
      end: *time
      resolution: {type: string, enum: [full, minute, hour, day]}
      gpus:
        type: array
        items:
          type: object
          properties:
            <<: *past_gpu_identity
            points: *points
            partitions:
              type: array
              items: {type: object, properties: {<<: *partition_identity, points: *points}}

  # Diagnostic runs.

  Verdict: {type: string, enum: [pass, warning, not_tested, fail]}

  Diag:
    description: One run's report if the request has an id, and otherwise a list of runs.
    oneOf: [{$ref: "#/components/schemas/DiagReport"}, {$ref: "#/components/schemas/DiagRuns"}]

  DiagRuns:
    description: A node's stored diagnostic runs, oldest first.
    type: object
    properties:
      <<: *heading
      runs: {type: array, items: {$ref: "#/components/schemas/DiagReport"}}
      as_of: *as_of

  DiagPage:
    description: One page of a fleet's stored diagnostic runs, newest first.
    type: object
    properties:
      simulated: *boolean
      next: &next_page
        {<<: *string_or_null, description: The parameter before of the next page or null.}
      runs: {type: array, items: {$ref: "#/components/schemas/DiagOverview"}}
      reports:
        description: The same runs with their results, if the request has an id.
        x-optional: true
        type: array
        items: {$ref: "#/components/schemas/DiagReport"}

  DiagOverview:
    description: One diagnostic run on one node, without the results of its devices.
    type: object
    properties: &diag_overview
      node: *string
      id: *string
      simulated: *boolean
      level: {type: string, enum: [quick, standard, long]}
      start: *time
      end: *time_or_null
      verdict: {<<: *string_or_null, enum: [pass, warning, not_tested, fail, null]}
      running: {<<: *string_or_null, description: The name of the test that is running.}
      progress_ratio: *number
      scope: {<<: *string, description: The level or else the number of the chosen tests.}
      summary: {<<: *string, description: How many devices have each verdict.}
      failed_tests: *strings

  DiagReport:
    description: One diagnostic run on one node. end and verdict are null while it goes on.
    type: object
    properties:
      <<: *diag_overview
      gpus: {type: array, items: {$ref: "#/components/schemas/DiagDevice"}}
      as_of: *as_of

  DiagDevice:
    description: The results of a GPU or of a partition. index and gpu_uuid are the whole GPU's.
    type: object
    properties:
      index: *integer_or_null
      uuid: *string
      gpu_uuid: *string
      name: *string_or_null
      profile: *string_or_null
      verdict: {$ref: "#/components/schemas/Verdict"}
      tests: {type: array, items: {$ref: "#/components/schemas/DiagTest"}}
      skipped:
        description: The tests that do not apply to the device.
        type: array
        items: {type: object, properties: {name: *string, reason: *string}}

  DiagTest:
    description: The result of one test. For a speed, expected is the least that passes.
    type: object
    properties:
      name: *string
      verdict: {$ref: "#/components/schemas/Verdict"}
      measured: *number_or_null
      expected: *number_or_null
      unit: {<<: *string_or_null, enum: [errors, bytes_per_second, operations_per_second, null]}
      expected_from: *string_or_null
      message: *string
      action: *string_or_null
      peer_uuid: *string_or_null
      figures: *metrics

  # Repairs.

  Repairs:
    description: The latest repair of each GPU that has had one lately.
    type: object
    properties:
      repairs: {type: array, items: {$ref: "#/components/schemas/Repair"}}
      unknown_nodes: {<<: *strings, description: The requested nodes that the fleet does not have.}

  Repair:
    type: object
    properties:
      node: *string
      simulated: *boolean
      current: {<<: *boolean, description: It is false while the node is not connected.}
      id: *string
      index: *integer_or_null
      uuid: *string
      automatic: *boolean
      skip_breaker: *boolean
      cause: *string_or_null
      remedy: {type: string, enum: [none, reset, reboot]}
      step:
        type: string
        enum: [awaiting_permit, draining, awaiting_jobs, resetting, rebooting, testing, repaired,
               failed, cancelled, dry_run]
      ended: *boolean
      start: *time
      step_since: *time
      message: {<<: *string_or_null, description: What the step waits for or how the repair ended.}
      action: {<<: *string_or_null, description: What the operator should do.}
      details: {<<: *string_or_null, description: The message and a remark if it is not current.}

  Breaker:
    description: The state of the breaker that limits a fleet's repairs. Each list names nodes.
    type: object
    properties:
      stopped: {<<: *boolean, description: All repair is stopped until the breaker is reset.}
      stopped_since: *time_or_null
      stopped_by: {<<: *strings, description: The nodes whose failures have stopped all repair.}
      max_in_repair: *integer
      in_repair: *strings
      waiting: *strings
      stop_at_failures: {<<: *integer, description: This many recent failures stop all repair.}
      failure_window_seconds: *number
      recently_failed: *strings
      summary: {<<: *string, description: Says whether repairs may go ahead.}
      details: {<<: *strings, description: The lists of nodes in words.}
      action: {<<: *string_or_null, description: What the operator should do.}

  # Commands.

  Receipt:
    description: A command and its outcome. Only the actions diag and repair have optional fields.
    type: object
    properties:
      node: *string_or_null
      simulated: *boolean
      id: *string
      time: *time
      who: *string
      from: *string_or_null
      gpu: *string_or_null
      orders: {type: array, items: {$ref: "#/components/schemas/Order"}}
      force: *boolean
      dry_run: *boolean
      job: *string_or_null
      diag_tests: *optional_string
      diag_duration_seconds: {<<: *number_or_null, x-optional: true}
      diag_lease_seconds: {<<: *number_or_null, x-optional: true}
      skip_breaker: {type: boolean, x-optional: true}
      outcome: *outcome
      code: *string_or_null
      message: *string_or_null
      hint: *string_or_null
      changes: {type: array, items: {$ref: "#/components/schemas/Change"}}

  Order:
    description: One action that a command asks for.
    type: object
    properties: {action: *string, value: *string_or_null}

  Change:
    description: The outcome of one action on one GPU. Only mig_profiles has profiles.
    type: object
    properties:
      index: *integer_or_null
      uuid: *string_or_null
      action: *string
      before: *string_or_null
      wanted: *string_or_null
      after: *string_or_null
      outcome: *outcome
      message: *string_or_null
      profiles:
        x-optional: true
        type: array
        items:
          type: object
          properties:
            name: *string
            slices: *integer
            memory_bytes: *number
            multiprocessors: *integer
            most: *integer
            free: *integer

  Audit:
    description: An audit log. node is null in the log of a whole fleet.
    type: object
    properties:
      node: *string_or_null
      commands: {type: array, items: {$ref: "#/components/schemas/Receipt"}}

  AuditPage:
    description: One page of a fleet's audit log, newest first.
    type: object
    properties:
      simulated: *boolean
      next: *next_page
      groups: {type: array, items: {$ref: "#/components/schemas/AuditGroup"}}

  AuditGroup:
    description: Entries of the audit log that differ only in their nodes, times and IDs.
    type: object
    properties:
      entries: *integer
      hosts: {<<: *string, description: The entries' nodes as a host list.}
      one_id: {<<: *boolean, description: All of the entries are of one command.}
      oldest_time: *time
      request: {<<: *string, description: What was asked for in words.}
      details: {<<: *strings, description: A line for each change and one for an error.}
      newest: {$ref: "#/components/schemas/Receipt"}

  Problem:
    description: An RFC 9457 problem document. A command that fails has its receipt in command.
    type: object
    properties:
      type: *string
      title: *string
      status: *integer
      code: *string
      detail: *string
      command: {x-optional: true, allOf: [{$ref: "#/components/schemas/Receipt"}]}

  OpenApi: {description: An OpenAPI description., type: object}

  # A fleet.

  Nodes:
    type: object
    properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}

  Node:
    description: A node as it last reported. It has gpus only if they were asked for.
    type: object
    properties:
      node: *string
      simulated: *boolean
      state: *node_state
      reason: *string_or_null
      since: *time_or_null
      action: {<<: *string_or_null, description: What to do about a node that is not connected.}
      drained: {<<: *boolean, description: Whether an operator has drained the node through gpuward.}
      drain: {<<: *drain, nullable: true}
      scheduler:
        type: object
        nullable: true
        description: What the node's scheduler says. It is null if the node has none, or is not connected.
        properties:
          name: {type: string, enum: [slurm, kubernetes, torque]}
          state: {type: string, enum: [unknown, in_service, drained_by_gpuward, drained_by_others]}
          reason: *string_or_null
          has_jobs: {type: boolean, nullable: true}
          problem: *string_or_null
      address: *string_or_null
      reported_at: *time_or_null
      version: *string_or_null
      health: *health_or_null
      trouble: *string_or_null
      node_findings: *findings
      model: *string_or_null
      expected_gpus: *integer
      declared_gpus: *integer_or_null
      missing_gpus: *integer
      free_gpus: *integer
      utilization_ratio: *number_or_null
      power_watts: *number_or_null
      host: *string_or_null
      refused_hosts: {type: array, items: {$ref: "#/components/schemas/RefusedHost"}}
      duplicate_uuids:
        description: The node's GPUs whose UUID another connected node reports too.
        type: array
        items: {type: object, properties: {uuid: *string, other_node: *string}}
      gpus:
        x-optional: true
        type: array
        items:
          type: object
          properties:
            <<: *gpu_identity
            health: *health
            reason: *string_or_null
            compute_mode: *string_or_null
            allocation: *allocation
            serial: *string_or_null
            driver_version: *string_or_null
            vbios_version: *string_or_null
            links_up: *integer_or_null
            holders: *holders
            idle_seconds:
              {<<: *number_or_null, description: For how long the GPU's holders have left it idle.}
            idle_is_lower_bound: *boolean
            metrics: *metrics

  RefusedHost:
    description: A host that has a copy of a node's enrolment, but is not that node.
    type: object
    properties: {host: *string_or_null, address: *string, gpus: *strings, refused_at: *time}

  ComparedProperty:
    type: string
    enum: [driver_version, vbios_version, ecc_mode, power_limit, links_up, pcie_lanes,
           pcie_max_generation]

  NodeSet:
    description: Some nodes, both as a host list and by name.
    type: object
    properties: &node_set {hosts: *string, nodes: *strings}

  GpuSubset:
    description: Some of a node's GPUs. A field that is null does not narrow the choice.
    type: object
    properties: &gpu_subset
      vendor: *string_or_null
      model: *string_or_null
      gpus: {type: array, nullable: true, items: *integer, description: The GPUs' indices.}

  Differences:
    description: A comparison of the nodes that have the same GPUs.
    type: object
    properties:
      simulated: *boolean
      groups: {type: array, items: {$ref: "#/components/schemas/NodeGroup"}}
      duplicate_uuids:
        type: array
        items: {type: object, properties: {<<: *node_set, uuid: *string}}
      duplicate_messages: {<<: *strings, description: The duplicate UUIDs in words.}
      summary: {<<: *string, description: How many nodes were compared and how many differ.}

  NodeGroup:
    description: The nodes that have the same number of GPUs of each model.
    type: object
    properties:
      <<: *node_set
      models:
        type: array
        items:
          {type: object, properties: {vendor: *string, model: *string_or_null, count: *integer}}
      title: {<<: *string, description: The number of nodes and their GPUs in words.}
      compared_nodes: *integer
      differences:
        type: array
        items:
          type: object
          properties:
            <<: [*node_set, *gpu_subset]
            place: &place {<<: *string, description: The nodes and the GPUs in words.}
            message: *string
            property: *compared_property
            value: *string
            usual: {<<: *string_or_null, description: It is null if no value is the most common.}
      not_compared:
        type: array
        items:
          type: object
          properties:
            <<: [*node_set, *gpu_subset]
            place: *place
            message: *string
            missing_properties: {type: array, items: *compared_property}
            reason:
              type: string
              enum: [not_connected, no_peer, gpu_unavailable, old_agent, idle_link, not_reported]

  Card:
    description: One card's life across nodes. In each list, the oldest item comes first.
    type: object
    properties:
      simulated: *boolean
      uuid: *string
      uuid_note: {<<: *string_or_null, description: It is set if the UUID is not the card's own.}
      vendor: *string
      name: *string_or_null
      pci_id: *string_or_null
      serial: *string_or_null
      attributes:
        description: The board's part number, and the versions of its firmware.
        type: object
        additionalProperties: *string
      places:
        type: array
        items:
          type: object
          properties:
            node: *string
            pci_address: *string_or_null
            first_seen: *time_or_null
            last_seen: *time_or_null
            driver_version: *string_or_null
            current: {<<: *boolean, description: The node is connected and has the card now.}
      repeat_offender: *boolean
      standing: {<<: *string, description: Says whether the card is a repeat offender.}
      new_start: {<<: *time_or_null, description: When it was last cleared as a repeat offender.}
      fatal_faults:
        type: array
        items:
          type: object
          properties:
            node: *string
            time: *time
            code: *string
            counts: {<<: *boolean, description: The fault counts towards repeat_offender.}
      events:
        description: The events that point to the hardware.
        type: array
        items:
          type: object
          properties:
            node: *string
            time: *time
            code: *string
            severity: *health
            message: *string
            kernel_line: {<<: *string_or_null, description: It names no process.}
      has_more_events: *boolean
      wear: *metrics
      tests: {type: array, items: {$ref: "#/components/schemas/DiagReport"}}

  Summary:
    description: A fleet's totals. Health, allocation and metrics count only connected nodes.
    type: object
    properties:
      nodes: *counts
      simulated_nodes: *integer
      expected_gpus: *integer
      missing_gpus: *integer
      free_gpus: *integer
      unseen_gpus: *integer
      unreported_gpus:
        {<<: *integer, description: The connected nodes' GPUs that are only declared. They are not in health.}
      health: *counts
      node_health: {<<: *counts, description: The nodes by their own health apart from their GPUs.}
      allocation: *counts
      metrics: *metrics

  Map:
    type: object
    properties: {nodes: {type: array, items: {$ref: "#/components/schemas/MapNode"}}}

  MapNode:
    description: >-
      A node in a compact form. Each array but notes and idle has one item for each GPU that the
      node has reported.
    type: object
    properties:
      node: *string
      state: *node_state
      state_text:
        {<<: *optional_string, description: The state as gpuward nodes words it. It is absent if the node is up.}
      drained:
        {<<: *boolean, x-optional: true, description: It is present if an operator or the scheduler has drained the node.}
      since: {<<: *time, x-optional: true, description: Since when the node has not been connected.}
      notes: {<<: *strings, x-optional: true, description: The notes that gpuward nodes prints.}
      simulated: *boolean
      model: *string_or_null
      vendor: {<<: *optional_string, description: It is present if all the GPUs are of one model.}
      models: &optional_column {type: array, items: *string_or_null, x-optional: true}
      vendors: *optional_column
      reason: *string_or_null
      expected_gpus: *integer
      missing_gpus: *integer
      unreported:
        type: object
        x-optional: true
        description: What is wrong with the GPUs that are only declared, if there are any.
        properties: {trouble: *string, action: *string}
      worst_health: {<<: *health_or_null, description: The worst health of any GPU or of the node itself.}
      node_health:
        {<<: *health_or_null, x-optional: true, description: It is present only if it is not ok.}
      node_trouble: *optional_string
      node_action: *optional_string
      index: {type: array, items: *integer_or_null}
      health: {type: array, items: *health_or_null}
      trouble: {type: array, items: *string_or_null}
      allocation: {type: array, items: *string_or_null}
      utilization_ratio: {type: array, items: *number_or_null}
      memory_used_ratio: {type: array, items: *number_or_null}
      action: {<<: *optional_column, description: What to do about each trouble.}
      repair: {<<: *optional_column, description: The step of each repair that has not ended.}
      idle: {type: array, x-optional: true, items: {$ref: "#/components/schemas/IdleGpus"}}

  IdleGpus:
    description: GPUs of one node that the same holders have left idle for about as long.
    type: object
    properties:
      positions: {type: array, items: *integer, description: The GPUs' positions in the node's arrays.}
      seconds: {<<: *number_or_null, description: The shortest of their idle times if the node knows it.}
      is_lower_bound: *boolean
      holders:
        type: array
        items: {type: object, properties: {name: *string, job: *string_or_null}}

  Targets: {type: array, items: {$ref: "#/components/schemas/Target"}}

  Target:
    description: An agent, in the format of Prometheus's HTTP service discovery.
    type: object
    properties: {targets: *strings, labels: {type: object, additionalProperties: *string}}

  Tokens:
    type: object
    properties: {tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}}

  Token:
    description: A token. Its secret is in token only in the response that creates it.
    type: object
    properties:
      name: *string
      role: {type: string, enum: [join, viewer, operator, admin]}
      created: *time
      creator: *string
      expires: *time_or_null
      hosts: *string_or_null
      reusable: *boolean
      token: {<<: *string, x-optional: true}

  NotificationTargets:
    type: object
    properties: {targets: {type: array, items: {$ref: "#/components/schemas/NotificationTarget"}}}

  NotificationTarget:
    description: A receiver of notifications. No response has its URL.
    type: object
    properties:
      name: *string
      format: {type: string, enum: [json, slack, alertmanager]}
      "on": {type: array, items: *string}
      hosts: *string_or_null
      created: *time
      creator: *string
      pending: *integer
      failures: *integer
      last_error: *string_or_null
      last_delivery: *time_or_null

  Enrolment:
    description: The name under which a node has joined, and two certificates in PEM.
    type: object
    properties: {node: *string, authority: *string, certificate: *string}
