#include "cli/top/signalling.h"

#include <algorithm>

#include "api/client.h"
#include "api/signal_report.h"

namespace gpuward::cli::top {
namespace {

constexpr std::chrono::seconds kAuditTimeout{2};

}  // namespace

Result<> CheckSignallable(const TopData& data, const Process& process) {
  if (data.fleet || !data.node) return Fail("it is on another node");
  const Node& node = *data.node;
  if (data.NodeIsStale()) return Fail("the list of processes is stale");
  if (std::ranges::none_of(node.gpus, [&](const Gpu& gpu) { return HasProcess(gpu, process); }))
    return Fail("it is no longer on a GPU");
  if (data.pid_namespace.empty() || node.agent.pid_namespace != data.pid_namespace)
    return Fail("the agent is in another PID namespace");
  if (process.started_at.count() == 0 || process.name.empty())
    return Fail(node.simulation.empty() ? "the agent cannot see it" : "it is simulated");
  return {};
}

Result<> SendSignal(const Process& process, int number) {
  return SignalIfSameProcess(process.pid, process.started_at, process.name, number);
}

// The entry comes first, because the agent records only a signal to a process that it still lists.
std::string RecordAndSendSignal(const TopData& data, const Process& process,
                                const NamedSignal& signal) {
  const auto refusal = [&](const Error& error) {
    return fmt::format("Cannot signal {}: {}.", process.pid, error.message);
  };
  Result<> allowed = CheckSignallable(data, process);
  if (allowed) allowed = SendSignal(process, 0);
  if (!allowed) return refusal(allowed.error());

  Result<std::string> recorded;
  // An on-demand agent has no audit log.
  if (data.node->source == SnapshotOrigin::kAgent) {
    recorded =
        api::CallAgent(data.agent_socket, "POST", api::kSignalRoute,
                       {{"pid", std::to_string(process.pid)}, {"signal", std::string(signal.name)}},
                       kAuditTimeout);
  }
  if (const Result<> sent = SendSignal(process, signal.number); !sent) return refusal(sent.error());
  return fmt::format("Sent SIG{} to {}{}.", signal.name, process.pid,
                     recorded ? "" : ", without an audit entry: " + recorded.error().message);
}

}  // namespace gpuward::cli::top
