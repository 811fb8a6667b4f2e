#include "agent/enforcement/holder_terminator.h"

#include <unistd.h>

#include <algorithm>

#include "base/text/strings.h"
#include "host/process_signals.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// A scheduler that has agreed to end a job gets this long before it is asked again.
constexpr auto kTimeForBatchJobToEnd = 5min;
constexpr auto kForgetAttemptsAfter = 5min;

Result<> Signal(const Process& process, int number) {
  if (process.started_at.count() == 0 || process.name.empty())
    return Fail("the agent cannot see it");
  if (process.pid == 1 || std::cmp_equal(process.pid, getpid()))
    return Fail("it is init or the agent itself");
  return SignalIfSameProcess(process.pid, process.started_at, process.name, number);
}

}  // namespace

void HolderTerminator::End(const Node& node, const Holder& holder, const std::string& who,
                           const Justification& why) {
  now_ = node.taken_at;
  Attempts& attempts = attempts_[holder.name];
  if (now_ < attempts.next_at) return;
  attempts.next_at = Time::max();
  if (holder.HasScheduler()) {
    EndThroughScheduler(holder, who, why);
  } else {
    FinishAttempt(holder, who, why, Terminate(holder, who));
  }
}

net::Coroutine HolderTerminator::EndThroughScheduler(Holder holder, std::string who,
                                                     Justification why) {
  const Result<HolderFacts> facts = co_await schedulers_.LookUp(holder);
  if (!facts) {
    // The scheduler can no longer end the processes that one of its jobs has left behind.
    const bool has_left_processes = !holder.IsPod() && facts.error().code == ErrorCode::kUnknownJob;
    FinishAttempt(holder, who, why,
                  has_left_processes ? Terminate(holder, who) : Failure(facts.error()));
    co_return;
  }
  const Result<std::string> result = co_await schedulers_.End(holder, *facts, why);
  FinishAttempt(holder, who, why, result);
}

Result<std::string> HolderTerminator::Terminate(const Holder& holder, const std::string& who) {
  std::vector<std::string> pids;
  Failure failure = Fail(ErrorCode::kUnknownJob, "its processes have already been told to end");
  for (const Process& process : holder.processes) {
    if (std::ranges::any_of(signalled_, [&](const SignalledProcess& earlier) {
          return earlier.process.pid == process.pid &&
                 earlier.process.started_at == process.started_at;
        }))
      continue;
    if (const Result<> sent = Signal(process, SIGTERM); !sent) {
      failure = Fail(fmt::format("cannot signal {}: {}", process.pid, sent.error().message));
      continue;
    }
    pids.push_back(std::to_string(process.pid));
    signalled_.push_back(
        {process, {.name = holder.name, .devices = holder.devices}, who, now_ + kKillAfter});
  }
  if (pids.empty()) return failure;
  return "sent SIGTERM to " + Join(pids, ", ");
}

void HolderTerminator::FinishAttempt(const Holder& holder, const std::string& who,
                                     const Justification& why, const Result<std::string>& result) {
  Attempts& attempts = attempts_[holder.name];
  const bool job_is_ending = result && holder.owner && holder.owner->IsJob();
  attempts.next_at = now_ + (job_is_ending ? Time(kTimeForBatchJobToEnd) : Time(kRetryAfter));
  if (!result && result.error().code == ErrorCode::kUnknownJob) return;

  const std::string failure = result ? "" : MessageWithHint(result.error());
  if (std::exchange(attempts.last_failure, failure) == failure && !result) return;
  AuditHolder(record_, holder,
              {Action::kEndJob, who, result ? Outcome::kDone : Outcome::kFailed,
               fmt::format("{}; {}", why.message, result.value_or(failure))});
}

void HolderTerminator::OnPublished(const Node& node) {
  now_ = node.taken_at;
  std::erase_if(attempts_, [&](const auto& entry) {
    return entry.second.next_at < now_ - kForgetAttemptsAfter;
  });
  std::erase_if(signalled_, [&](const SignalledProcess& signalled) {
    return now_ >= signalled.kill_at && std::ranges::none_of(node.gpus, [&](const Gpu& gpu) {
             return HasProcess(gpu, signalled.process);
           });
  });
  for (SignalledProcess& signalled : signalled_) {
    if (now_ >= signalled.kill_at && !signalled.killed) Kill(signalled);
  }
}

void HolderTerminator::Kill(SignalledProcess& signalled) {
  signalled.killed = true;
  const Result<> sent = Signal(signalled.process, SIGKILL);
  AuditHolder(record_, signalled.holder,
              {Action::kEndJob, signalled.who, sent ? Outcome::kDone : Outcome::kFailed,
               fmt::format("{} was still on a GPU {} s after SIGTERM; {}", signalled.process.pid,
                           kKillAfter.count(),
                           sent ? "sent SIGKILL" : "cannot kill it: " + sent.error().message)});
}

}  // namespace gpuward::agent
