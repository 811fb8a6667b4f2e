// The agent: each round it takes the sampler's GPUs, names their processes, has them recorded, and
// publishes one immutable snapshot, from which every request is then answered.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/control/settings_reconciler.h"
#include "agent/fleet/session.h"
#include "agent/jobs/pod_claims.h"
#include "agent/jobs/process_table.h"
#include "agent/jobs/share_watch.h"
#include "agent/metrics/page.h"
#include "agent/publisher.h"
#include "agent/recorder.h"
#include "agent/sampling/fast_sampling.h"
#include "agent/sampling/sampler.h"
#include "config/config.h"
#include "net/http/server.h"

namespace gpuward::agent {

/// What is settled at the start, and no reload changes.
struct Setup {
  Source source = Source::kAgent;
  std::string runtime_dir;
  std::string pin_file;
  std::string detach_file;
  std::string database;  ///< This and the next three are empty if nothing is to be stored.
  std::string journal;
  std::string override_file;
  std::string enrolment;
  Machine machine;
  std::string url;
  std::string reachable_at;  ///< As in `NodeSummary::listen`.
  std::function<void()> on_ready;
};

class Agent {
 public:
  Agent(net::EventLoop& loop, Setup setup, config::Config config,
        std::unique_ptr<Publisher> publisher);

  /// Leaves a last snapshot that is already stale.
  ~Agent();

  /// Does all that can fail. Requests on the Unix socket, and on `tcp` if there is one, are served
  /// once the loop runs.
  Result<> Prepare(Fd tcp);

  /// Publishes a first snapshot. Call it before running the loop.
  void Start();

  /// Keeps the config that it has if the new one is an error.
  void Reload(Result<config::Config> loaded);

  const config::Config& Settings() const { return config_; }

  /// Reaps every child: as PID 1 the agent has to bury orphans too.
  void ReapChildren();

 private:
  enum class Phase {
    kWaiting,
    kServing,   // Every GPU has answered once, or been given up on.
    kComplete,  // The rates are in too. A command sees one snapshot only, so it waits for this.
  };

  ControllerHooks HooksForController();
  Result<> Adopt(Result<config::Config> loaded);
  void Configure();
  void Serve(Fd listener);
  net::Response Respond(const net::Request& request);
  void Publish();
  void PublishSoon();
  Phase PhaseNow();
  void LogNewWarnings(const std::vector<std::string>& warnings) const;
  void OnClient();
  void LeaveIfIdle();

  net::EventLoop& loop_;
  Setup setup_;
  config::Config config_;
  config::Privacy privacy_ = config::Privacy::kOwn;
  std::vector<std::string> reload_warnings_;
  std::string config_error_;
  Phase phase_ = Phase::kWaiting;
  Time started_;
  std::optional<Time> settled_at_;
  std::chrono::nanoseconds resumed_at_{};  // Since boot, the end of the last pause.

  std::unique_ptr<Publisher> publisher_;
  Sampler sampler_;
  FastSampling fast_sampling_;
  ProcessTable processes_;
  PodClaimsFile pod_claims_;
  ShareWatch shares_;
  Recorder recorder_;
  Controller controller_;
  SettingsReconciler reconciler_;
  FleetSession fleet_session_;
  std::shared_ptr<const Node> node_;
  std::optional<MetricsPage> metrics_;
  net::Timer heartbeat_;
  bool publishing_soon_ = false;
  net::Timer idle_;
  net::Timer leave_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

}  // namespace gpuward::agent
