#include "cli/commands/fleet/drain_progress.h"

#include <algorithm>
#include <map>
#include <thread>

#include "api/fleet_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/render/table.h"
#include "cli/source/outages.h"
#include "control/drain_reason.h"
#include "control/node_text.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;
using enum SchedulerState;

constexpr auto kSchedulerTimeout = 10s;
constexpr auto kSchedulerPollInterval = 200ms;
constexpr auto kJobsPollInterval = 1s;
constexpr std::size_t kMaxNamesInLine = 8;

/// Whether the node tells its scheduler of a drain, and reports the scheduler's answer.
bool AsksScheduler(const NodeView& node) {
  const Scheduler scheduler = node.summary.drain.scheduler;
  return scheduler == Scheduler::kSlurm || scheduler == Scheduler::kKubernetes;
}

bool HasHeard(const NodeView& node) {
  return !node.summary.runs_repairs || node.summary.drain.by_operator == node.drained;
}

bool HasOutcome(const NodeView& node) {
  const DrainStatus& drain = node.summary.drain;
  if (!node.IsConnected()) return true;
  if (!HasHeard(node)) return false;
  if (!AsksScheduler(node) || !drain.problem.empty()) return true;
  if (node.drained) return IsDrainedAtScheduler(drain);
  return drain.state != kUnknown && !IsOnlyOperatorsDrain(drain);
}

std::string OutcomeOf(const NodeView& node) {
  const DrainStatus& drain = node.summary.drain;
  const std::string_view scheduler = DisplayName(drain.scheduler);
  if (!node.IsConnected()) return "no scheduler is told until the node connects";
  if (!node.summary.runs_repairs) return "no scheduler was told, because the agent is too old";
  if (!HasHeard(node)) return "the node has not answered yet";
  if (drain.scheduler == Scheduler::kNone)
    return "no scheduler was told, because the agent has found none";
  if (!AsksScheduler(node)) return "TORQUE is told by the next `gpuward batch healthcheck`";
  if (!drain.problem.empty()) return fmt::format("{} was not told: {}", scheduler, drain.problem);
  if (!HasOutcome(node)) return fmt::format("{} has not answered yet", scheduler);
  if (drain.state == kInService) return fmt::format("in service in {}", scheduler);
  if (drain.state == kDrainedByOthers)
    return fmt::format("somebody else has drained it in {}, and that drain stays", scheduler);
  if (node.drained) return fmt::format("drained in {}", scheduler);
  return fmt::format("still drained in {}, for a fault or a repair", scheduler);
}

/// Returns what `--wait` still waits for, or an empty string.
std::string WaitOf(const NodeView& node) {
  const DrainStatus& drain = node.summary.drain;
  if (!node.IsConnected()) return "waiting for the node to connect";
  if (!HasHeard(node)) return "waiting for the node to answer";
  if (AsksScheduler(node) && !IsDrainedAtScheduler(drain)) {
    return WithDetail(fmt::format("waiting for {}", DisplayName(drain.scheduler)), drain.problem);
  }
  if (AsksScheduler(node) && !drain.has_jobs)
    return "waiting, because " + DescribeUnknownJobs(drain.scheduler);
  // A process outside any job, such as a display server, matters only where no scheduler is asked.
  const auto is_held = [](const GpuSummary& gpu) { return !gpu.holders.empty(); };
  if (!drain.has_jobs.value_or(std::ranges::any_of(node.summary.gpus, is_held))) return {};
  return drain.scheduler == Scheduler::kKubernetes
             ? "waiting for pods to end; `kubectl drain` moves them"
             : "waiting for jobs to end";
}

std::string ShowByText(const std::vector<NodeView>& nodes,
                       std::string (*text_of)(const NodeView&)) {
  std::map<std::string, std::vector<std::string>> names_by_text;
  for (const NodeView& node : nodes) names_by_text[text_of(node)].push_back(node.name);
  names_by_text.erase("");
  const Terminal terminal = Terminal::OfStdout();
  std::string lines;
  for (auto& [text, names] : names_by_text) {
    const std::size_t more = names.size() - std::min(names.size(), kMaxNamesInLine);
    names.resize(names.size() - more);
    lines += terminal.Wrap(fmt::format("{}{}: {}", Join(names, ", "),
                                       more > 0 ? fmt::format(" and {} more", more) : "", text),
                           TextStyle::kNone);
  }
  return lines;
}

Result<> Refresh(api::FleetClient& client, const std::string& hosts, std::vector<NodeView>& nodes) {
  std::map<std::string, NodeView> by_name;
  wire::ApiReply reply =
      TRY(client.Ask("GET", api::kNodesRoute, {{"node", hosts}, {"gpus", "true"}}));
  for (NodeView& node : reply.nodes) {
    std::string name = node.name;
    by_name.emplace(std::move(name), std::move(node));
  }
  for (NodeView& node : nodes) {
    const auto found = by_name.find(node.name);
    if (found == by_name.end())
      return Fail(ErrorCode::kUnknownNode, node.name + " has been removed");
    node = found->second;
  }
  return {};
}

}  // namespace

// The change has been stored by now, so a failure to follow it is not the command's failure.
void AwaitSchedulers(api::FleetClient& client, const std::string& hosts,
                     std::vector<NodeView>& nodes) {
  const auto deadline = SinceBoot() + kSchedulerTimeout;
  while (!std::ranges::all_of(nodes, HasOutcome) && SinceBoot() < deadline) {
    std::this_thread::sleep_for(kSchedulerPollInterval);
    if (!Refresh(client, hosts, nodes)) return;
  }
}

Result<> AwaitLastJobs(api::FleetClient& client, const std::string& hosts,
                       std::vector<NodeView>& nodes) {
  for (std::string shown;; std::this_thread::sleep_for(kJobsPollInterval)) {
    if (const Result<> refreshed = Refresh(client, hosts, nodes); !refreshed) {
      if (!IsWorthWaitingOut(refreshed.error())) return refreshed;
      const std::string outage = "waiting for the server: " + refreshed.error().message + "\n";
      if (std::exchange(shown, outage) != outage) fmt::print(stderr, "{}", outage);
      continue;
    }
    if (const auto resumed = std::ranges::find(nodes, false, &NodeView::drained);
        resumed != nodes.end())
      return Fail(resumed->name + " has been resumed, so new jobs may start there");
    const std::string waits = ShowByText(nodes, WaitOf);
    if (waits.empty()) return {};
    if (std::exchange(shown, waits) != waits) fmt::print(stderr, "{}", waits);
  }
}

std::string ShowSchedulerOutcomes(const std::vector<NodeView>& nodes) {
  return ShowByText(nodes, OutcomeOf);
}

}  // namespace gpuward::cli
