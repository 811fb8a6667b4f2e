// `gpuward ps`, which lists the GPUs' processes. Its notes on what the list may lack go to stderr.

#include <unistd.h>

#include <algorithm>

#include "api/process_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/render/processes.h"
#include "cli/source/command_lines.h"
#include "cli/source/gpu_selection.h"
#include "config/config.h"
#include "host/procfs.h"
#include "host/users.h"
#include "model/allocation.h"
#include "model/model_name.h"

namespace gpuward::cli {
namespace {

constexpr std::chrono::seconds kMaxWaitForCpuUse{2};

/// One node's answer.
struct NodeAnswer {
  std::optional<Node> node;   ///< It has only the selected GPUs, and is unset without an answer.
  std::vector<Gpu> all_gpus;  ///< `selection` points into these.
  ProcessSelection selection;
};

Result<ProcessFilter> FilterFor(const PsOptions& options, bool on_fleet) {
  ProcessFilter filter;
  if (!options.idle.empty()) filter.idle_for = TRY(ParseDuration(options.idle));
  // The same person may have another UID on another machine.
  if (options.mine && on_fleet) filter.user = UserName(geteuid());
  if (options.mine && !on_fleet) filter.uid = geteuid();
  return filter;
}

bool LacksCpuUse(const Node& node) {
  return std::ranges::any_of(SelectProcesses(node, {}).matching, [&](ProcessOnGpu entry) {
    const Process& process = *entry.process;
    return !process.cpu_cores && !process.name.empty() && AgeOf(process, node.taken_at);
  });
}

/// An agent that has just been started on demand needs another round to measure CPU use.
Result<Node> ReadWithCpuUse(NodeClient& client) {
  Result<Node> node;
  PollFor(kMaxWaitForCpuUse, [&] {
    node = client.ReadWithProcesses();
    return !node || node->source != SnapshotOrigin::kOnDemand || !LacksCpuUse(*node);
  });
  return node;
}

/// Fails if a selector matches no GPU. `visible` has a meaning only on the caller's own node.
Result<std::vector<Selector>> SelectorsFor(const Node& node, const std::vector<Selector>& selectors,
                                           bool on_fleet) {
  if (!on_fleet) return ResolveSelectors(selectors, node);
  TRY(CheckEachMatches(selectors, node.gpus));
  return selectors;
}

/// Judges the processes on all GPUs, and then keeps those on the selected ones.
NodeAnswer Select(Node node, const ProcessFilter& filter, std::span<const Selector> selectors) {
  ProcessSelection selection = SelectProcesses(node, filter);
  std::vector<Gpu> all_gpus = std::move(node.gpus);
  node.gpus = SelectGpus(all_gpus, selectors);
  const auto is_left_out = [&](ProcessOnGpu entry) {
    const Gpu* gpu = FindGpu(node.gpus, entry.gpu->identity.uuid);
    return gpu == nullptr ||
           std::ranges::count(gpu->sample.processes, entry.process->partition_uuid,
                              &Process::partition_uuid) == 0;
  };
  std::erase_if(selection.matching, is_left_out);
  std::erase_if(selection.undecided, is_left_out);
  return {std::move(node), std::move(all_gpus), std::move(selection)};
}

Result<CommandLines> ReadCommandLines(const CommonOptions& common, const NodeAnswer& answer) {
  std::vector<const Process*> processes;
  processes.reserve(answer.selection.matching.size());
  for (const ProcessOnGpu& entry : answer.selection.matching) processes.push_back(entry.process);
  if (common.json) {
    for (const ProcessOnGpu& entry : answer.selection.undecided) processes.push_back(entry.process);
  }
  return CommandLineReader(TRY(config::LoadToFindAgent(common.flags)).proc_root)
      .Read(processes, answer.node->agent.pid_namespace == OwnPidNamespace());
}

std::string JsonOf(const NodeAnswer& answer, const CommandLines& lines) {
  const auto write_command = [&](JsonWriter& json, const Process& process) {
    const auto found = lines.find(KeyOf(process));
    if (found == lines.end() || found->second.words.empty()) {
      json.Null();
    } else {
      json.Array(found->second.words, [&](const std::string& word) { json.Value(word); });
    }
  };
  return api::ProcessesJson(*answer.node, answer.selection, write_command);
}

void WarnOfUnreadCommandLines(const CommandLines& lines) {
  bool some_are_hidden = false;
  for (const auto& [key, line] : lines) {
    if (line.timed_out)
      Warn(fmt::format("process {} may be stuck: reading its command line timed out", key.first));
    some_are_hidden = some_are_hidden || (line.words.empty() && !line.timed_out);
  }
  if (some_are_hidden)
    Warn("some command lines are missing, because /proc does not show them here");
}

void WarnOfUnlistedProcesses(const Node& node, const PsOptions& options, bool on_fleet) {
  const bool own_only = node.processes_shown == ProcessVisibility::kOwn;
  if (own_only && !options.mine) Warn("this node shows each user only their own processes");
  std::vector<std::string> gpus;
  for (const Gpu& gpu : node.gpus) {
    if (own_only ? !IsUp(gpu) : MayHaveUnlistedProcesses(node, gpu))
      gpus.push_back(DisplayName(gpu));
  }
  if (gpus.empty()) return;
  Warn(fmt::format("{}{} may have processes that cannot be listed",
                   on_fleet ? node.name + ": " : "", Join(gpus, ", ")));
}

void WarnOfHoldsWithoutProcesses(const Node& node, bool on_fleet) {
  for (const Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      const auto& partitions = gpu.sample.partitions;
      const auto partition = std::ranges::find(partitions, claim.partition_uuid, &Partition::uuid);
      const bool is_whole = partition == partitions.end();
      if (claim.owner.kind != OwnerKind::kRun || (is_whole && !claim.partition_uuid.empty()) ||
          InUse(is_whole ? gpu.sample.readings : partition->readings))
        continue;
      Warn(
          fmt::format("{}{}{} is held by {}, and has no process", on_fleet ? node.name + ": " : "",
                      DisplayName(gpu),
                      is_whole ? "" : " " + PartitionName(partition->uuid, partition->gpu_instance),
                      ShowOwner(claim.owner)));
    }
  }
}

bool LacksNames(const NodeProcesses& listed) {
  return std::ranges::all_of(listed.processes,
                             [](ProcessOnGpu entry) { return entry.process->name.empty(); });
}

void WarnOfUndecidedProcesses(std::span<const NodeAnswer> answers, const PsOptions& options,
                              bool on_fleet) {
  std::size_t unknown_user = 0;
  std::size_t unknown_idle_time = 0;
  bool on_demand = false;
  for (const NodeAnswer& answer : answers) {
    for (const ProcessOnGpu& entry : answer.selection.undecided) {
      ++(options.mine && entry.process->user.empty() ? unknown_user : unknown_idle_time);
      on_demand = answer.node->source == SnapshotOrigin::kOnDemand;
    }
  }
  const auto counted = [](std::size_t count) {
    return fmt::format("{} unlisted {}", count, count == 1 ? "process" : "processes");
  };
  if (unknown_user > 0) {
    Warn(fmt::format("{} may be yours: {}", counted(unknown_user),
                     on_fleet ? "user names need an operator's token and a node that sends them"
                              : "the agent cannot see the user in /proc"));
  }
  if (unknown_idle_time > 0) {
    Warn(fmt::format("{} may have been idle for {}: {}", counted(unknown_idle_time), options.idle,
                     on_demand
                         ? "idle times need a running agent; start one with `gpuward agent "
                           "--background`"
                         : "the readings do not cover that time; leave out --idle to see what "
                           "is known"));
  }
}

}  // namespace

Result<ExitStatus> Ps(NodeSource& source, const CommonOptions& common, const PsOptions& options) {
  const bool on_fleet = source.IsFleet();
  const ProcessFilter filter = TRY(FilterFor(options, on_fleet));
  const std::vector<Selector> selectors = TRY(ParseGpuOption(common));
  std::vector<NodeAnswer> answers(TRY(source.SelectNodes()));
  CommandLines lines;
  const auto visit = [&](NodeClient& client, std::size_t position) -> Result<NodeResult> {
    NodeAnswer& answer = answers[position];
    Node node = TRY(ReadWithCpuUse(client));
    if (node.processes_shown == ProcessVisibility::kNone) {
      return Fail(ErrorCode::kNotPermitted,
                  "only the agent's public snapshot can be read here, and it has no processes",
                  "run this command on the host");
    }
    const std::vector<Selector> resolved = TRY(SelectorsFor(node, selectors, on_fleet));
    answer = Select(std::move(node), filter, resolved);
    if (!on_fleet) lines = TRY(ReadCommandLines(common, answer));
    return NodeResult{answer.node->name, {}, common.json ? JsonOf(answer, lines) : ""};
  };
  const std::vector<NodeResult> results = source.ForEachNode(visit, false);

  std::vector<NodeProcesses> listed;
  for (const NodeAnswer& answer : answers) {
    if (!answer.selection.matching.empty())
      listed.push_back({&*answer.node, answer.selection.matching});
  }
  const ExitStatus status = TRY(source.PrintResults(
      results, listed.empty()
                   ? ""
                   : RenderProcesses(listed, on_fleet ? nullptr : &lines, Terminal::OfStdout())));
  if (common.json) return status;

  std::size_t answered = 0;
  bool simulated = false;
  for (const NodeAnswer& answer : answers) {
    if (!answer.node) continue;
    ++answered;
    simulated = simulated || !answer.node->simulation.empty();
    WarnOfUnlistedProcesses(*answer.node, options, on_fleet);
    WarnOfHoldsWithoutProcesses(*answer.node, on_fleet);
  }
  if (listed.empty() && answered > 0) Warn("there is no process to list");
  WarnOfUndecidedProcesses(answers, options, on_fleet);
  WarnOfUnreadCommandLines(lines);
  if (on_fleet && std::ranges::any_of(listed, LacksNames)) {
    Warn(
        "process names need an operator's token, and `fleet: {send_processes: true}` in the node's "
        "config");
  }
  if (on_fleet && !listed.empty())
    Warn("command lines never leave their nodes; run `gpuward ps` on a node to see them");
  if (simulated) Warn(on_fleet ? "some of these GPUs are simulated" : "these GPUs are simulated");
  return status;
}

}  // namespace gpuward::cli
