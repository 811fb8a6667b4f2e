// Ends the holders of GPUs by their own scheduler's means, and audits that. A Slurm job gets
// scancel, another batch job gets qdel, and a pod is evicted. Any other holder's processes get
// SIGTERM, and SIGKILL if they stay on a GPU. Use it on the event loop.
#pragma once

#include "agent/enforcement/holder_audit.h"
#include "agent/enforcement/scheduler_client.h"

namespace gpuward::agent {

class HolderTerminator {
 public:
  static constexpr std::chrono::seconds kKillAfter{30};
  static constexpr std::chrono::seconds kRetryAfter{15};

  HolderTerminator(SchedulerClient& schedulers, RecordInAuditLog record)
      : schedulers_(schedulers), record_(std::move(record)) {}

  /// Tells the holder to end. It is safe to call in every round: an attempt that has failed is made
  /// again only after `kRetryAfter`, and the same failure is audited only once.
  void End(const Node& node, const Holder& holder, const std::string& who,
           const Justification& why);

  /// Sends the SIGKILLs that have become due. Call it for each `Node`.
  void OnPublished(const Node& node);

 private:
  using Time = std::chrono::nanoseconds;

  struct Attempts {
    Time next_at{};  // It is the largest time while an attempt is under way.
    std::string last_failure;
  };

  struct SignalledProcess {
    Process process;
    Holder holder;
    std::string who;
    Time kill_at;
    bool killed = false;
  };

  net::Coroutine EndThroughScheduler(Holder holder, std::string who, Justification why);
  Result<std::string> Terminate(const Holder& holder, const std::string& who);
  void Kill(SignalledProcess& signalled);
  void FinishAttempt(const Holder& holder, const std::string& who, const Justification& why,
                     const Result<std::string>& result);

  SchedulerClient& schedulers_;
  RecordInAuditLog record_;
  Time now_{};
  std::map<std::string, Attempts> attempts_;  // The key is the holder's name.
  std::vector<SignalledProcess> signalled_;
};

}  // namespace gpuward::agent
