// Carries out commands, one at a time: each is checked as a whole, journalled, applied, read back
// and recorded. Refusals are recorded too.
#pragma once

#include <deque>
#include <set>

#include "agent/control/control_probe_client.h"
#include "agent/control/detach_file.h"
#include "agent/control/journal.h"
#include "agent/recorder.h"
#include "agent/sampling/fast_sampling.h"
#include "base/time/rate_limiter.h"
#include "net/background_queue.h"

namespace gpuward::agent {

class Controller {
 public:
  using Done = std::function<void(const Receipt&)>;
  static constexpr std::size_t kMaxWaiting = 64;

  /// The GPU Operator's pause ends by itself if `gpuward kube` does not confirm it for this long.
  static constexpr std::chrono::minutes kOperatorPauseLife{5};

  /// `on_receipt` is told of each that has just been made, before its caller is. The sampler must
  /// not have been configured yet: it is told here which drivers `detach_file` keeps closed.
  Controller(net::EventLoop& loop, const Machine& machine, std::string journal,
             std::string detach_file, Sampler& sampler, FastSampling& fast_sampling,
             Recorder& recorder, Done on_receipt);
  ~Controller();

  /// For a command whose sender may give it. Nothing of it is begun after `deadline`, a time since
  /// boot. One whose ID has been seen gets the earlier receipt.
  void Submit(Command command, std::chrono::nanoseconds deadline, Done done);

  /// For a caller on the Unix socket, who has to be root, the agent's user, or in `group`.
  net::Coroutine SubmitFor(net::Peer peer, std::string group, Command command, Done done);

  struct Permission {
    bool granted;
    std::string user;  ///< The caller's name, or failing that their number.
  };
  /// For `co_await`: whether a caller on the Unix socket may change GPUs.
  net::AwaitCallback<Permission> PermissionOf(net::Peer peer, std::string group);

  /// Keeps NVIDIA's driver closed while the GPU Operator has set this node label, and opens it
  /// again if `label` is empty. It never lifts a detach that a command has made. Nothing is
  /// recorded if the state is already as wanted.
  void FollowGpuOperator(const std::string& label,
                         std::function<void(const std::optional<Error>&)> done);

  /// Records it as refused, unless its ID has been seen.
  net::Coroutine Reject(Command command, Error why, Done done);

  bool IsWorking() const { return working_; }
  bool IsWorkingOn(const std::string& id) const { return open_ids_.contains(id); }

  /// Since boot. Readings from before it may be out of date.
  std::chrono::nanoseconds ChangedAt() const { return changed_at_; }

  /// For `co_await`: what `work` gives on the journal's thread.
  template <typename Work>
  auto InJournal(Work work) {
    return filing_.Run([journal = journal_, work = std::move(work)] { return work(*journal); });
  }
  bool JournalIsBusy() const { return filing_.Waiting() >= kMaxWaiting; }

 private:
  struct Request {
    Command command;
    std::chrono::nanoseconds deadline;
    Done done;
  };

  void TakeNext();
  net::Coroutine Consider(Request request);
  net::Coroutine Carry(Request request, CommandPlan plan);
  Result<CommandPlan> DraftFor(const Command& command) const;
  void ReadChanges();
  wire::DetachRecord DetachRecordAfter(const Command& command) const;
  void SwitchDetach(Change& change, const Command& command, const Result<>& stored);
  void DoWithoutProbe(PlanStep& step, const Command& command);
  void CheckOnReset(CommandPlan& plan) const;
  void Finish(const Request& request, const Receipt& receipt, bool fresh);

  Receipt Blank(Command command) const;
  const Node& TheNode() const { return *recorder_.LastNode(); }
  /// Until `done` says so, or the deadline. Tells which.
  net::AwaitCallback<bool> Await(std::function<bool()> done, std::chrono::nanoseconds deadline);

  std::shared_ptr<ControlProbeClient> control_probes_;
  Sampler& sampler_;
  FastSampling& fast_sampling_;
  Recorder& recorder_;
  Done on_receipt_;

  std::deque<Request> waiting_;
  std::set<std::string> open_ids_;
  bool working_ = false;
  std::string detach_file_;
  wire::DetachRecord detached_;
  bool following_operator_ = false;  // A command of the GPU Operator's is open.
  std::chrono::nanoseconds changed_at_{};
  RateLimiter strangers_{60, 1};

  std::shared_ptr<Journal> journal_;
  net::BackgroundQueue filing_;
  net::BackgroundQueue probing_;
  net::BackgroundQueue naming_;
  net::Task look_again_;
  net::Timer look_;
  net::Timer operator_pause_ends_;
};

}  // namespace gpuward::agent
