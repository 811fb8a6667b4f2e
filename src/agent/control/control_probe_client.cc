#include "agent/control/control_probe_client.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/system/process.h"
#include "base/time/clock.h"
#include "config/instructions.h"
#include "net/tcp.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kLargestResult = std::size_t{64} << 10;

// The agent reaps it, as it does every child.
Result<Fd> StartProbe(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return FailWithErrno("cannot start a probe");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  TRY(Spawn({.arguments = std::move(command), .channel = theirs.Get()}));
  return ours;
}

}  // namespace

CommandPlan ControlProbeClient::Survey(CommandPlan plan, std::chrono::nanoseconds deadline) {
  for (PlanStep& step : plan) {
    const auto result = Take(step, false, deadline);
    step.setting = result ? result->setting : SettingState{result.error()};
  }
  return plan;
}

PlanStep ControlProbeClient::Apply(PlanStep step, std::chrono::nanoseconds deadline) {
  const auto result = Take(step, true, deadline);
  if (result) {
    ReadBack(step, result->failure, result->setting);
  } else {
    const bool begun = result.error().code == ErrorCode::kTimedOut ||
                       result.error().code == ErrorCode::kInterrupted;
    step.change.outcome = begun ? Outcome::kUnknown : Outcome::kFailed;
    step.change.message = result.error().message;
  }
  return step;
}

CommandPlan ControlProbeClient::Restore(const CommandPlan& surveyed,
                                        std::chrono::nanoseconds deadline) {
  CommandPlan restored;
  for (PlanStep step : surveyed) {
    const Result<Instruction> instruction =
        config::CheckOrder({step.instruction.action, step.setting.value});
    if (step.setting.obstacle || !instruction) continue;
    const auto now = Take(step, false, deadline);
    if (!now || now->setting.value.empty() || now->setting.value == step.setting.value) continue;
    step.instruction = *instruction;
    step.change.before = now->setting.value;
    step.change.wanted = instruction->value;
    Change& change = restored.emplace_back(Apply(std::move(step), deadline)).change;
    if (change.message.empty()) change.message = "the driver had forgotten it, so it was set again";
  }
  return restored;
}

void ControlProbeClient::LetGo() {
  for (auto& [vendor, channel] : channels_) Dismiss(channel);
  HasLetGo();
}

bool ControlProbeClient::HasLetGo() {
  std::erase_if(dismissed_, [](const Fd& channel) {
    pollfd end{channel.Get(), 0, 0};
    return poll(&end, 1, 0) == 1;
  });
  return dismissed_.empty();
}

// Our end stays open, and hangs up once the probe is gone.
void ControlProbeClient::Dismiss(Fd& channel) {
  if (!channel) return;
  shutdown(channel.Get(), SHUT_WR);
  dismissed_.push_back(std::exchange(channel, {}));
}

Result<wire::ControlReply> ControlProbeClient::Take(const PlanStep& step, bool apply,
                                                    std::chrono::nanoseconds deadline) {
  if (SinceBoot() > deadline)
    return Fail(ErrorCode::kExpired, "it was not tried, as the time was up");
  Fd& channel = channels_[step.gpu.vendor];
  if (!channel) {
    Result<Fd> started = StartProbe(machine_.ControlCommand(step.gpu.vendor));
    if (!started) return Fail(ErrorCode::kFailed, started.error().message);
    channel = *std::move(started);
  }
  std::ignore =
      WriteAll(channel.Get(),
               wire::ToBytes(wire::ControlRequest{step.gpu.identity, step.instruction, apply}));
  const bool in_time = net::AwaitSocket(
      channel.Get(), POLLIN, std::chrono::steady_clock::now() + (deadline - SinceBoot()));
  std::string packet(kLargestResult, '\0');
  packet.resize(
      std::max<ssize_t>(recv(channel.Get(), packet.data(), packet.size(), MSG_DONTWAIT), 0));
  if (auto result = wire::FromBytes<wire::ControlReply>(packet)) return *std::move(result);
  Dismiss(channel);
  return in_time ? Fail(ErrorCode::kInterrupted, "the driver crashed its probe")
                 : Fail(ErrorCode::kTimedOut, "the driver did not answer in time");
}

}  // namespace gpuward::agent
