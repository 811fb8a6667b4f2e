#include "agent/control/hands.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/process.h"
#include "base/time.h"
#include "config/orders.h"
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

Plan Hands::Survey(Plan plan, std::chrono::nanoseconds deadline) {
  for (Move& move : plan) {
    const auto result = Take(move, false, deadline);
    move.knob = result ? result->knob : Knob{result.error()};
  }
  return plan;
}

Move Hands::Apply(Move move, std::chrono::nanoseconds deadline) {
  const auto result = Take(move, true, deadline);
  if (result) {
    ReadBack(move, result->failure, result->knob);
  } else {
    const bool begun =
        result.error().code == Denial::kTimedOut || result.error().code == Denial::kInterrupted;
    move.change.fate = begun ? Fate::kUnknown : Fate::kFailed;
    move.change.message = result.error().message;
  }
  return move;
}

Plan Hands::Restore(const Plan& surveyed, std::chrono::nanoseconds deadline) {
  Plan restored;
  for (Move move : surveyed) {
    const Checked<Order> order = config::CheckOrder({move.order.action, move.knob.value});
    if (move.knob.obstacle || !order) continue;
    const auto now = Take(move, false, deadline);
    if (!now || now->knob.value.empty() || now->knob.value == move.knob.value) continue;
    move.order = *order;
    move.change.before = now->knob.value;
    move.change.wanted = order->value;
    Change& change = restored.emplace_back(Apply(std::move(move), deadline)).change;
    if (change.message.empty()) change.message = "the driver had forgotten it, so it was set again";
  }
  return restored;
}

void Hands::LetGo() {
  for (auto& [vendor, channel] : channels_) Dismiss(channel);
  HasLetGo();
}

bool Hands::HasLetGo() {
  std::erase_if(dismissed_, [](const Fd& channel) {
    pollfd end{channel.Get(), 0, 0};
    return poll(&end, 1, 0) == 1;
  });
  return dismissed_.empty();
}

// Our end stays open, and hangs up once the probe is gone.
void Hands::Dismiss(Fd& channel) {
  if (!channel) return;
  shutdown(channel.Get(), SHUT_WR);
  dismissed_.push_back(std::exchange(channel, {}));
}

Checked<snapshot::StepResult> Hands::Take(const Move& move, bool apply,
                                          std::chrono::nanoseconds deadline) {
  if (SinceBoot() > deadline) return Deny(Denial::kExpired, "it was not tried, as the time was up");
  Fd& channel = channels_[move.gpu.vendor];
  if (!channel) {
    Result<Fd> started = StartProbe(machine_.ControlCommand(move.gpu.vendor));
    if (!started) return Deny(Denial::kFailed, started.error().message);
    channel = *std::move(started);
  }
  std::ignore = WriteAll(channel.Get(),
                         snapshot::ToBytes(snapshot::Step{move.gpu.identity, move.order, apply}));
  const bool in_time = net::AwaitSocket(
      channel.Get(), POLLIN, std::chrono::steady_clock::now() + (deadline - SinceBoot()));
  std::string packet(kLargestResult, '\0');
  packet.resize(
      std::max<ssize_t>(recv(channel.Get(), packet.data(), packet.size(), MSG_DONTWAIT), 0));
  if (auto result = snapshot::FromBytes<snapshot::StepResult>(packet)) return *std::move(result);
  Dismiss(channel);
  return in_time ? Deny(Denial::kInterrupted, "the driver crashed its probe")
                 : Deny(Denial::kTimedOut, "the driver did not answer in time");
}

}  // namespace gpuward::agent
