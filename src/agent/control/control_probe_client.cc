#include "agent/control/control_probe_client.h"

#include <poll.h>
#include <sys/socket.h>

#include <map>

#include "base/system/file.h"
#include "base/system/process.h"
#include "config/instructions.h"
#include "net/tcp.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kMaxReplyBytes = std::size_t{64} << 10;

// Nothing here waits for the process, because the agent reaps all of its children.
Result<Fd> StartProbe(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return FailWithErrno("cannot start a probe");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  TRY(Spawn({.arguments = std::move(command), .channel = theirs.Get()}));
  return ours;
}

class ControlProbeProcesses final : public ControlProbes {
 public:
  explicit ControlProbeProcesses(Machine machine) : machine_(std::move(machine)) {}

  Result<wire::ControlReply> Exchange(Vendor vendor, const wire::ControlRequest& request,
                                      std::chrono::nanoseconds timeout) override {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    Fd& channel = channels_[vendor];
    if (!channel) channel = TRY(StartProbe(machine_.ControlCommand(vendor)));
    std::ignore = WriteAll(channel.Get(), wire::ToBytes(request));
    const bool in_time = net::AwaitSocket(channel.Get(), POLLIN, deadline);
    std::string packet(kMaxReplyBytes, '\0');
    packet.resize(
        std::max<ssize_t>(recv(channel.Get(), packet.data(), packet.size(), MSG_DONTWAIT), 0));
    if (auto reply = wire::FromBytes<wire::ControlReply>(packet)) return *std::move(reply);
    StopProbe(channel);
    return in_time ? Fail(ErrorCode::kInterrupted, "the driver crashed its probe")
                   : Fail(ErrorCode::kTimedOut, "the driver did not answer in time");
  }

  void Stop() override {
    for (auto& [vendor, channel] : channels_) StopProbe(channel);
    HaveExited();  // This closes the channels of earlier probes, so that they do not pile up.
  }

  bool HaveExited() override {
    std::erase_if(stopping_, [](const Fd& channel) {
      pollfd end{channel.Get(), 0, 0};
      return poll(&end, 1, 0) == 1;
    });
    return stopping_.empty();
  }

 private:
  // The agent's end stays open, because it reports a hang-up once the probe has exited.
  void StopProbe(Fd& channel) {
    if (!channel) return;
    shutdown(channel.Get(), SHUT_WR);
    stopping_.push_back(std::exchange(channel, {}));
  }

  Machine machine_;
  std::map<Vendor, Fd> channels_;
  std::vector<Fd> stopping_;
};

Result<wire::ControlReply> Send(const ControlProbeClient& client, const PlanStep& step,
                                bool apply) {
  const auto timeout = client.deadline - client.now();
  if (timeout.count() < 0)
    return Fail(ErrorCode::kExpired, "the change was not tried, because the command had timed out");
  return client.probes->Exchange(step.gpu.vendor, {step.gpu.identity, step.instruction, apply},
                                 timeout);
}

}  // namespace

std::shared_ptr<ControlProbes> MakeControlProbes(Machine machine) {
  return std::make_shared<ControlProbeProcesses>(std::move(machine));
}

CommandPlan ControlProbeClient::ReadSettings(CommandPlan plan) const {
  for (PlanStep& step : plan) {
    const auto reply = Send(*this, step, false);
    step.setting = reply ? reply->setting : SettingState{reply.error()};
  }
  return plan;
}

PlanStep ControlProbeClient::Apply(PlanStep step) const {
  const auto reply = Send(*this, step, true);
  if (reply) {
    RecordReadBack(step, reply->failure, reply->setting);
  } else {
    const bool reached_driver =
        reply.error().code == ErrorCode::kTimedOut || reply.error().code == ErrorCode::kInterrupted;
    step.change.outcome = reached_driver ? Outcome::kUnknown : Outcome::kFailed;
    step.change.message = reply.error().message;
  }
  return step;
}

CommandPlan ControlProbeClient::Restore(const CommandPlan& earlier) const {
  CommandPlan restored;
  for (PlanStep step : earlier) {
    const Result<Instruction> instruction =
        config::ParseInstruction({step.instruction.action, step.setting.value});
    if (step.setting.unavailable || !instruction) continue;
    const auto current = Send(*this, step, false);
    if (!current || current->setting.value.empty() || current->setting.value == step.setting.value)
      continue;
    step.instruction = *instruction;
    step.change.before = current->setting.value;
    step.change.wanted = instruction->value;
    ChangeRecord& change = restored.emplace_back(Apply(std::move(step))).change;
    if (change.message.empty())
      change.message = "the driver had forgotten this setting, so it was set again";
  }
  return restored;
}

}  // namespace gpuward::agent
