// Fills in `Node::drain`, and passes the drain that gpuward wants on to the node's scheduler. The
// agent runs Slurm's commands itself. It has no credentials for Kubernetes, so `gpuward kube`
// reports the node's cordon and taint each second, and is told in return what they should be. All
// methods run on the event loop.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "agent/drain/drain_file.h"
#include "agent/drain/kubernetes_drain.h"
#include "agent/drain/slurm_drain.h"
#include "config/config.h"

namespace gpuward::agent {

class NodeDrain {
 public:
  struct Setup {
    std::string file;  ///< It is empty for an on-demand agent, which leaves schedulers alone.
    std::string enrolment_file;
    std::string proc_root;
    net::Task publish_soon;
    std::function<void(Command, ChangeRecord)> audit;
  };

  NodeDrain(net::EventLoop& loop, Setup setup);

  void Configure(const config::Config& config);

  /// Takes the server's word on whether `gpuward nodes drain` is in force.
  void SetOperatorDrain(bool drained, const std::string& reason);

  /// Call it in each round, once the node's health and repairs are final.
  void Annotate(Node& node);

  api::WantedDrain OnCordonReport(const CordonReport& report);

  void OnChildExit(pid_t pid, int wait_status) { slurm_.OnChildExit(pid, wait_status); }

 private:
  void NoteNewCauses(const Node& node);
  Scheduler CurrentScheduler();
  std::optional<bool> TorqueHasJobs();
  void AuditChange(const DrainStatus& status);

  Setup setup_;
  DrainFile file_;
  DrainRecord record_;
  SlurmDrain slurm_;
  KubernetesDrain kubernetes_;

  std::optional<Scheduler> configured_;
  bool looks_for_daemons_ = false;
  bool offers_gpus_ = true;
  std::chrono::nanoseconds interval_{};

  // These times count from boot.
  std::chrono::nanoseconds search_due_{};
  std::chrono::nanoseconds torque_search_due_{};
  std::chrono::nanoseconds causes_changed_at_{};

  Scheduler daemon_ = Scheduler::kNone;  // The batch scheduler whose daemon has been seen running.
  std::string causes_;                   // The operator's drain and the repairs, as a reason.
  bool has_faults_ = false;
  std::string torque_jobs_directory_;
  std::string logged_problem_;
};

}  // namespace gpuward::agent
