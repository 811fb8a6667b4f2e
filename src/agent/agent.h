// The agent publishes an immutable `Node` after each round, and answers every request from the
// latest `Node`. Data flows one way, through the three stages of `Agent::Publish`:
//
//   collect                        annotate                       consume (const Node)
//   probes, /proc, kernel log -->  claims, health, allocation --> jobs, history, snapshot files,
//                                  and derived readings           /metrics, fleet, reconciler
//
// All methods run on the event loop.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/control/settings_reconciler.h"
#include "agent/diag/diag_runs.h"
#include "agent/drain/node_drain.h"
#include "agent/enforcement/enforcement.h"
#include "agent/fleet/gpu_idle_times.h"
#include "agent/fleet/session.h"
#include "agent/health/kernel_log/kernel_log_watcher.h"
#include "agent/health/node/port_watcher.h"
#include "agent/health/peers/peer_checks.h"
#include "agent/jobs/idle_tracker.h"
#include "agent/jobs/job_diagnoser.h"
#include "agent/jobs/job_environments.h"
#include "agent/jobs/measured_blocks.h"
#include "agent/jobs/over_share_monitor.h"
#include "agent/jobs/pod_claims.h"
#include "agent/jobs/process_table.h"
#include "agent/node_records.h"
#include "agent/notifications/node_notifications.h"
#include "agent/otlp/otlp_exporter.h"
#include "agent/repair/repair_runner.h"
#include "agent/sampling/fast_sampling.h"
#include "agent/sampling/sampler.h"
#include "agent/snapshot_writer.h"
#include "config/config.h"
#include "export/metrics_page.h"
#include "model/health_checks.h"
#include "net/http/server.h"

namespace gpuward::agent {

/// The settings that are fixed when the agent starts. A reload does not change them.
struct AgentSetup {
  SnapshotOrigin source = SnapshotOrigin::kAgent;
  std::string runtime_dir;
  std::string pin_file;  ///< Records which card each GPU index in the config stands for.
  std::string detach_file;
  std::string repair_file;
  // The next six paths are empty for an on-demand agent, which stores nothing.
  std::string database;
  std::string journal;  ///< The database of the audit log.
  std::string override_file;
  std::string enrolment;
  std::string drain_file;
  std::string notifications;  ///< The database of the notifications that the agent itself sends.
  Machine machine;
  config::OtelVariables otel_variables;
  std::string url;                 ///< The URL of the TCP listener. It is empty if there is none.
  std::string reachable_at;        ///< The address that the fleet gets as `NodeSummary::listen`.
  std::function<void()> on_ready;  ///< Called once, after the first ready `Node` is published.
};

class Agent {
 public:
  Agent(net::EventLoop& loop, AgentSetup setup, config::Config config,
        std::unique_ptr<SnapshotWriter> snapshot_writer);

  /// Writes a last snapshot that is already stale, so that readers see that the agent has exited.
  ~Agent();

  /// Does every step of startup that can fail. Once the loop runs, the agent serves requests on its
  /// Unix socket, and on `tcp` if that descriptor is open.
  Result<> Prepare(Fd tcp);

  /// Publishes a first snapshot. Call it before running the loop.
  void Start();

  /// Applies a new config. If `loaded` is an error, the agent keeps its config and warns.
  void Reload(Result<config::Config> loaded);

  const config::Config& CurrentConfig() const { return config_; }

  /// Reaps every child process. That includes orphans, because the agent may be PID 1.
  void ReapChildren();

 private:
  enum class StartupPhase {
    kWaiting,
    kServing,  // Every GPU has answered once, or has timed out.
    kReady,    // The rates are known too. The CLI reads only one snapshot, so it waits for this.
  };

  /// The results of the annotate stage that are not part of the `Node`.
  struct RoundChanges {
    std::vector<Event> events;
    std::vector<DeviceInterval> intervals;  // They point into the `Node`.
  };

  void Publish();
  Node Collect();
  RoundChanges Annotate(Node& node);
  CheckSetup SetupOfChecks(const Node& node);
  void Consume(std::shared_ptr<const Node> node, RoundChanges changes);
  /// Adds the events about jobs to `changes`.
  void DiagnoseJobs(RoundChanges& changes);

  void PublishSoon();
  StartupPhase CurrentPhase();
  void ReportOwnState(Node& node);
  void LogNewWarnings(const std::vector<std::string>& warnings) const;

  Result<> ReplaceConfig(Result<config::Config> loaded);
  void ApplyConfig();
  ControllerHooks HooksForController();
  DiagRunHooks HooksForDiagRuns();
  RepairHooks HooksForRepairs();
  void Serve(Fd listener);
  net::HttpResponse Respond(const net::HttpRequest& request);
  void RestartIdleTimer();
  void ExitIfIdle();

  net::EventLoop& loop_;
  AgentSetup setup_;
  config::Config config_;
  config::Privacy privacy_ = config::Privacy::kOwn;
  std::vector<std::string> reload_warnings_;
  std::string config_error_;
  StartupPhase phase_ = StartupPhase::kWaiting;
  SteadyTime started_;
  std::optional<SteadyTime> settled_at_;
  std::chrono::nanoseconds resumed_at_{};  // When the agent's last pause ended, since boot.

  std::unique_ptr<SnapshotWriter> snapshot_writer_;
  Sampler sampler_;
  FastSampling fast_sampling_;
  ProcessTable processes_;
  IdleTracker idle_tracker_;
  GpuIdleTimes gpu_idle_times_;
  JobEnvironments job_environments_;
  PodClaimsFile pod_claims_;
  OverShareMonitor over_share_monitor_;
  PeerChecks peer_checks_;
  NodeRecords node_records_;
  AnalysisContext analysis_context_;
  JobDiagnoser job_diagnoser_;
  MeasuredBlocks measured_blocks_;
  KernelLogWatcher kernel_log_;
  PortWatcher ports_;
  Controller controller_;
  Enforcement enforcement_;
  DiagRuns diag_runs_;
  RepairRunner repairs_;
  SettingsReconciler reconciler_;
  NodeDrain drain_;
  FleetSession fleet_session_;
  NodeNotifications notifications_;
  OtlpExporter otlp_;
  std::shared_ptr<const Node> node_;
  exporter::DcgmEventWindow dcgm_events_;
  std::optional<exporter::MetricsPage> metrics_;
  net::Timer heartbeat_;  // Publishes a snapshot if no round has caused one in time.
  bool publishing_soon_ = false;
  net::Timer idle_timer_;
  net::Timer exit_timer_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

}  // namespace gpuward::agent
