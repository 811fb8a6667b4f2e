#include "compat/dcgmi/host_engine.h"

#include <algorithm>
#include <array>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "compat/dcgmi/output.h"
#include "config/directories.h"
#include "library/off_switch.h"
#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::compat::dcgmi {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstRoundTimeout = 15s;
constexpr auto kTimeout = 30s;

bool HasStoppedReporting(const Node& node) { return IsStale(node, SinceBoot(), BootId()); }

Failure NoSuchGroup(std::string_view attempt) {
  return FailAsDcgm(DcgmStatus::kNotConfigured,
                    fmt::format("{}. Return: The Group is not found.", attempt));
}

}  // namespace

Result<HostEngine> HostEngine::Open() {
  HostEngine engine;
  if (library::IsDisabledByEnvironment()) {
    Warn("GPUWARD_CLIENT_DISABLE is set, so nothing is read or recorded");
  } else {
    engine.directories_ = config::RuntimeDirectories(TRY(config::LoadToFindAgent({})));
  }
  return engine;
}

std::optional<Node> HostEngine::FindSnapshot() {
  std::optional<Node> silent;
  for (const std::string& directory : directories_) {
    for (const char* file : {wire::kFullFile, wire::kPublicFile}) {
      auto node = wire::Decode(ReadFile(directory + file, wire::kMaxSnapshotBytes).value_or(""));
      const bool stopped = !node || node->max_age == 0s;
      if (stopped) continue;
      const bool current = !HasStoppedReporting(*node);
      if (current || !silent) agent_directory_ = directory;
      if (current) return *std::move(node);
      if (!silent) silent = *std::move(node);
    }
  }
  return silent;
}

Result<Node> HostEngine::ReadNode() {
  if (IsDisabled()) return Node();
  const bool first = !std::exchange(has_read_, true);
  std::optional<Node> node;
  const bool settled = PollFor(first ? kFirstRoundTimeout : 0s, [&] {
    node = FindSnapshot();
    return !node || node->ready || HasStoppedReporting(*node);
  });
  if (!node) {
    return Fail(
        "no agent is running: there is no current snapshot in " + Join(directories_, " or "),
        "start one with `gpuward agent --background`");
  }
  if (!settled)
    return Fail("the agent is still starting", "run `gpuward doctor` to see what delays it");
  if (first && HasStoppedReporting(*node))
    Warn("the agent has stopped reporting, so there are no readings");
  if (first && !node->simulation.empty()) Warn("these GPUs are simulated");
  ExpireReadings(*node, SinceBoot(), BootId());
  return *std::move(node);
}

Result<std::vector<std::string>> HostEngine::Entities(const Node& node,
                                                      std::string_view list) const {
  if (IsDisabled()) return {};
  return ParseEntities(node, list);
}

Result<GroupSet> HostEngine::AllGroups(const Node& node) const {
  if (IsDisabled()) return GroupSet();
  GroupSet groups = TRY(ReadGroups(directories_.front()));
  groups.by_id[kAllGpus].members = AllGpus(node);
  return groups;
}

Result<EntityGroup> HostEngine::FindGroup(const Node& node, int id,
                                          std::string_view attempt) const {
  GroupSet groups = TRY(AllGroups(node));
  if (!IsDisabled() && !groups.by_id.contains(id)) return NoSuchGroup(attempt);
  return std::move(groups.by_id[id]);
}

Result<> HostEngine::UpdateGroups(const std::function<Result<>(GroupSet&)>& change) const {
  if (!IsDisabled()) return ChangeGroups(directories_.front(), change);
  GroupSet none;
  return change(none);
}

Result<> HostEngine::UpdateGroup(
    int id, std::string_view attempt,
    const std::function<Result<>(GroupSet&, EntityGroup&)>& change) const {
  return UpdateGroups([&](GroupSet& groups) -> Result<> {
    if (!IsDisabled() && !groups.by_id.contains(id)) return NoSuchGroup(attempt);
    return change(groups, groups.by_id[id]);
  });
}

Result<std::vector<Job>> HostEngine::RequestJobs(std::string_view method, std::string_view route,
                                                 const api::QueryParameters& parameters) const {
  if (IsDisabled()) return std::vector<Job>(1);
  const std::string socket = agent_directory_ + config::kSocketFile;
  if (!Exists(socket)) {
    return Fail("stats needs the agent's socket, and there is none at " + socket,
                "run it on the node, and not in a container that has only the public directory");
  }
  auto records = wire::DecodeRecord<wire::UsageReply>(
      TRY(api::CallAgent(socket, method, route, parameters, kTimeout)));
  if (!records) return Fail("the agent's answer is damaged");
  if (!records->warning.empty()) Warn("the job's record could not be stored: " + records->warning);
  return std::move(records->jobs);
}

Result<int> GroupId(const ParsedFlags& arguments, std::string_view flag) {
  const std::string text = arguments.Text(flag);
  if (text == "g" || text == "all_gpus") return kAllGpus;
  return arguments.Integer(flag, 0, kAllGpus);
}

Result<std::vector<std::string>> SelectedUuids(const HostEngine& engine, const Node& node,
                                               const ParsedFlags& arguments,
                                               std::string_view group_flag) {
  if (arguments.Has("entity-id")) {
    TRY(arguments.OneOf({"entity-id", group_flag}));
    return engine.Entities(node, arguments.Text("entity-id"));
  }
  const int id = TRY(GroupId(arguments, group_flag));
  if (id == kAllGpus) return AllGpus(node);
  const std::string attempt = fmt::format("Unable to retrieve information about group {}", id);
  return TRY(engine.FindGroup(node, id, attempt)).members;
}

}  // namespace gpuward::compat::dcgmi
