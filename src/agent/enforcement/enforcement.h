// Everything in the agent that acts against the holders of GPUs: the idle rules, the eviction of
// pods that exceed their shares, and the ending of jobs for a repair. Use it on the event loop.
#pragma once

#include "agent/enforcement/idle_enforcer.h"
#include "agent/enforcement/share_rules.h"

namespace gpuward::agent {

struct EnforcementHooks {
  std::function<std::span<const Job>()> running_jobs;
  RecordInAuditLog record;
};

class Enforcement {
 public:
  Enforcement(net::EventLoop& loop, std::string kube_socket, EnforcementHooks hooks);

  void Configure(const config::IdlePolicy& policy) { idle_.Configure(policy); }

  /// Call it for each `Node` of a permanent agent, with the claims that are in force.
  void OnPublished(std::shared_ptr<const Node> node, std::span<const wire::PodClaim> pod_claims);

  /// Ends every job, pod and process that holds one of these GPUs, whatever the idle rules exempt.
  /// It is safe to call in every round. `who` and `why` go into the audit log.
  void EndHoldersOf(const Node& node, std::span<const std::string> gpu_uuids,
                    const std::string& who, const std::string& why);

  /// Call it for each child process that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status) { programs_.OnChildExit(pid, wait_status); }

 private:
  EnforcementHooks hooks_;
  ProgramRunner programs_;
  SchedulerClient schedulers_;
  HolderTerminator terminator_;
  IdleEnforcer idle_;
  ShareRules shares_;
};

}  // namespace gpuward::agent
