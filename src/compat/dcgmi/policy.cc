#include <algorithm>
#include <array>
#include <utility>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree_table.h"
#include "compat/dcgmi/violation_detector.h"

namespace gpuward::compat::dcgmi {
namespace {

/// The first flags are the conditions, in the order of `PolicyCondition`.
constexpr auto kFlags = std::to_array<FlagSpec>({{'e', "eccerrors"},
                                                 {'p', "pcierrors"},
                                                 {'M', "maxpages", "PAGES"},
                                                 {'T', "maxtemp", "CELSIUS"},
                                                 {'P', "maxpower", "WATTS"},
                                                 {'n', "nvlinkerrors"},
                                                 {'x', "xiderrors"},
                                                 {'g', "group", "GROUP"},
                                                 {0, "get"},
                                                 {0, "reg"},
                                                 {0, "set", "0,0"},
                                                 {0, "clear"},
                                                 {'v', "verbose"},
                                                 {'j', "json"}});

constexpr auto kTitles = NameList("Double-bit ECC errors", "PCI errors and replays",
                                  "Max retired pages threshold", "Max temperature threshold",
                                  "Max power threshold", "NVLink Errors", "XID error detected.");
static_assert(kTitles.size() == kEnumNames<PolicyCondition>.size());

constexpr const char* kMixed = "****";
constexpr int kPollMilliseconds = 250;

Result<PolicyConditions> ParseConditions(const ParsedFlags& arguments) {
  const std::string actions = arguments.Text("set");
  if (actions.size() != 3 || actions[1] != ',' || !std::string_view("01").contains(actions[0]) ||
      !std::string_view("0123").contains(actions[2]))
    return BadInput("--set takes an action and a validation, such as 0,0, not " + Quoted(actions));
  if (actions != "0,0") {
    return BadInput("this dcgmi's policies only report, and do not reset or test a GPU",
                    "use --set 0,0; `gpuward repair` resets and tests a GPU, and the agent can "
                    "start such repairs by itself");
  }
  PolicyConditions conditions;
  for (const PolicyCondition condition : kAllValues<PolicyCondition>) {
    const FlagSpec& flag = kFlags[static_cast<std::size_t>(condition)];
    if (arguments.Has(flag.name))
      conditions[condition] = flag.value ? TRY(arguments.Integer(flag.name, 0, 0)) : 0;
  }
  if (conditions.empty())
    return BadInput("--set needs a condition", "add any of -e, -p, -M, -T, -P, -n and -x");
  return conditions;
}

/// Returns the group's GPUs. A policy does not apply to a MIG instance.
std::vector<ResolvedEntity> GpusOf(const Node& node, const EntityGroup& group) {
  std::vector<ResolvedEntity> gpus = ResolveEntities(node, group.members);
  std::erase_if(gpus, [](const ResolvedEntity& entity) { return entity.partition != nullptr; });
  return gpus;
}

Result<ExitStatus> Set(const HostEngine& engine, std::span<const ResolvedEntity> gpus,
                       const PolicyConditions& conditions) {
  TRY(engine.UpdateGroups([&](GroupSet& groups) {
    for (const ResolvedEntity& gpu : gpus) groups.policies[gpu.uuid] = conditions;
    return Result<>();
  }));
  return Print("Policy successfully set.\n");
}

TreeRow ConditionsRow(const PolicyConditions& conditions) {
  std::vector<std::string> lines;
  for (const auto& [condition, limit] : conditions) {
    const auto position = static_cast<std::size_t>(condition);
    lines.emplace_back(kTitles[position]);
    if (kFlags[position].value) lines.back() += fmt::format(" - {}", limit);
  }
  if (lines.empty()) return {"Violation conditions", "None"};
  return {"Violation conditions", lines.front(), {lines.begin() + 1, lines.end()}};
}

/// A row on which the GPUs differ shows `kMixed`.
std::string Table(std::string title, std::span<const ResolvedEntity> gpus, const GroupSet& groups,
                  bool json) {
  std::vector<PolicyConditions> all;
  for (const ResolvedEntity& gpu : gpus) {
    if (const auto found = groups.policies.find(gpu.uuid); found != groups.policies.end())
      all.push_back(found->second);
  }
  // DCGM shows the mode Automatic until a policy has been set or cleared.
  std::string mode = all.size() == gpus.size() ? "Manual" : kMixed;
  if (all.empty()) mode = "Automatic";
  all.resize(std::max<std::size_t>(gpus.size(), 1));
  TreeRow conditions = ConditionsRow(all.front());
  if (std::ranges::count(all, all.front()) != std::ssize(all))
    conditions = {conditions.label, kMixed};
  const TreeTable tree{27,
                       46,
                       {"Policy Information", std::move(title)},
                       {conditions,
                        {"Isolation mode", mode},
                        {"Action on violation", "None"},
                        {"Validation after action", "None"},
                        {"Validation failure action", "None"}}};
  return tree.Render(json);
}

Result<ExitStatus> Get(const GroupSet& groups, const EntityGroup& group,
                       std::span<const ResolvedEntity> gpus, const ParsedFlags& arguments) {
  const bool json = arguments.Has("json");
  // DCGM prints the first and the last line even around JSON.
  std::string text = "Policy information\n";
  if (!arguments.Has("verbose")) {
    return Print(
        text + Table(group.name, gpus, groups, json) +
        "**** Non-homogenous settings across group. Use with \u2013v flag to see details.\n");
  }
  for (const ResolvedEntity& gpu : gpus)
    text +=
        Table("GPU ID: " + (gpu.id ? std::to_string(*gpu.id) : gpu.uuid), {&gpu, 1}, groups, json);
  return Print(text);
}

std::string NewViolations(const Node& node, GroupSet& groups,
                          std::map<std::string, ViolationDetector>& detectors) {
  std::string text;
  for (auto& [uuid, detector] : detectors) {
    const Gpu* gpu = FindGpu(node.gpus, uuid);
    if (gpu == nullptr || !node.ready) continue;
    for (const std::string& lines : detector.Check(*gpu, groups.policies[uuid], node.taken_at))
      text += fmt::format("Timestamp: {}\n{}", LocalTime(node.time), lines);
  }
  return text;
}

Result<ExitStatus> Listen(HostEngine& engine, Node node, std::span<const std::string> uuids) {
  GroupSet groups = TRY(engine.AllGroups(node));
  std::map<std::string, ViolationDetector> detectors;
  for (const std::string& uuid : uuids) detectors.try_emplace(uuid);
  const auto has_none = [&](const std::string& uuid) { return groups.policies[uuid].empty(); };
  if (!engine.IsDisabled() && std::ranges::all_of(uuids, has_none))
    Warn("you have set no policy on these GPUs, so nothing is reported until `dcgmi policy --set`");
  TRY(Print("Listening for violations.\n" + NewViolations(node, groups, detectors)));
  bool had_agent = true;
  while (!engine.IsDisabled() && SleepWhileOutputIsOpen(kPollMilliseconds)) {
    // Errors are ignored here, so that the listener continues across a restart of the agent.
    node = engine.ReadNode().value_or(Node());
    const bool has_agent = node.ready && !IsStale(node, SinceBoot(), BootId());
    if (std::exchange(had_agent, has_agent) && !has_agent)
      Warn("the agent has stopped reporting, so no violation is seen until it is back");
    groups = engine.AllGroups(node).value_or(groups);
    TRY(Print(NewViolations(node, groups, detectors)));
  }
  return ExitStatus::kDone;
}

std::string_view AttemptOf(std::string_view action) {
  if (action == "get") return "Cannot get group info from remote node";
  return action == "reg" ? "Cannot register to receive policy violations from the remote node"
                         : "Cannot set policy for remote node";
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  const std::string_view action = TRY(arguments.OneOf({"get", "reg", "set", "clear"}));
  if (arguments.Has("verbose") && action != "get")
    return BadInput("--verbose goes only with --get");
  PolicyConditions conditions;
  if (action == "set") conditions = TRY(ParseConditions(arguments));
  const int id = TRY(GroupId(arguments, "group"));
  const Node node = TRY(engine.ReadNode());
  const EntityGroup group = TRY(engine.FindGroup(node, id, AttemptOf(action)));
  const std::vector<ResolvedEntity> gpus = GpusOf(node, group);
  if (gpus.empty() && !engine.IsDisabled()) {
    return FailAsDcgm(DcgmStatus::kNotConfigured,
                      fmt::format("{}. Return: The group has no GPU.", AttemptOf(action)));
  }
  if (action == "get") return Get(TRY(engine.AllGroups(node)), group, gpus, arguments);
  if (action == "reg") return Listen(engine, node, group.members);
  return Set(engine, gpus, conditions);
}

}  // namespace

Subsystem PolicySubsystem() { return {"policy", "gpuward events --follow", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
