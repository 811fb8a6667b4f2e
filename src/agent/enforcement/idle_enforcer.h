// Carries out what the `IdleRules` decide: it asks the scheduler whether a holder is exempt, warns
// the owner, and has the holder ended. Use it on the event loop.
#pragma once

#include "agent/enforcement/holder_terminator.h"
#include "agent/enforcement/idle_rules.h"

namespace gpuward::agent {

class IdleEnforcer {
 public:
  IdleEnforcer(net::EventLoop& loop, ProgramRunner& programs, SchedulerClient& schedulers,
               HolderTerminator& terminator, RecordInAuditLog record)
      : programs_(programs),
        schedulers_(schedulers),
        terminator_(terminator),
        record_(std::move(record)),
        terminal_writes_(loop) {}

  void Configure(const config::IdlePolicy& policy) { policy_ = policy; }
  void OnPublished(std::shared_ptr<const Node> node, std::span<const Job> running);

 private:
  net::Coroutine CarryOut(IdleAction action);
  net::Coroutine Warn(IdleAction action, HolderFacts facts);
  void End(const IdleAction& action, const HolderFacts& facts);
  /// For `co_await`: returns whether the text has reached the terminal of any of the processes.
  net::AwaitCallback<bool> WriteToTerminals(const Holder& holder, const std::string& text);
  void OnFailure(const IdleAction& action, const std::string& cause);

  ProgramRunner& programs_;
  SchedulerClient& schedulers_;
  HolderTerminator& terminator_;
  RecordInAuditLog record_;
  config::IdlePolicy policy_;
  IdleRules rules_;
  std::shared_ptr<const Node> node_;
  net::BackgroundQueue terminal_writes_;
};

}  // namespace gpuward::agent
