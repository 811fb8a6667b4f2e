#include <algorithm>
#include <array>
#include <ranges>

#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree_table.h"

namespace gpuward::compat::dcgmi {
namespace {

// The last two flags are accepted and ignored, because the agent has its own interval and
// retention.
constexpr auto kFlags = std::to_array<FlagSpec>({{'g', "group", "GROUP"},
                                                 {'s', "set", "SYSTEMS"},
                                                 {'f', "fetch"},
                                                 {'c', "check"},
                                                 {0, "clear"},
                                                 {'j', "json"},
                                                 {'u', "update-interval", "SECONDS"},
                                                 {'m', "max-keep-age", "SECONDS"}});

// Both of these lists are in the order of `HealthSystem`. NVSwitches have no letter of their own,
// and are watched only with "a".
constexpr std::string_view kLetters = "pnmttdiax";
constexpr auto kTitles =
    NameList("PCIe system", "NVLINK system", "Memory system", "Thermal system", "Power system",
             "Driver", "InfoROM system", "NvSwitch system", "ConnectX system");
static_assert(kLetters.size() == kEnumNames<HealthSystem>.size() &&
              kTitles.size() == kLetters.size());

Result<std::set<HealthSystem>> ParseSystems(std::string_view letters) {
  const bool all = letters == "a";
  if (!all && (letters.empty() || letters.find_first_not_of("dimnptx") != std::string_view::npos)) {
    return BadInput(
        fmt::format("this dcgmi cannot watch {}: --set accepts a, or any of d, i, m, n, p, t and x",
                    Quoted(letters)),
        "`gpuward health --verbose` shows what gpuward checks");
  }
  std::set<HealthSystem> systems;
  for (const HealthSystem system : kAllValues<HealthSystem>) {
    if (all || letters.contains(kLetters[static_cast<std::size_t>(system)])) systems.insert(system);
  }
  return systems;
}

Result<ExitStatus> Set(const HostEngine& engine, int id, const std::set<HealthSystem>& systems) {
  TRY(engine.UpdateGroup(id, "Unable to set health watches", [&](GroupSet&, EntityGroup& group) {
    group.watches = systems;
    return Result<>();
  }));
  return Print("Health monitor systems set successfully.\n");
}

Result<ExitStatus> Fetch(const EntityGroup& group, bool json) {
  const auto state = [&](HealthSystem system) {
    return group.watches.contains(system) ? "On" : "Off";
  };
  const TreeTable tree{.label_width = 15,
                       .value_width = 66,
                       .body = {{"PCIe", state(HealthSystem::kPcie)},
                                {"NVLINK", state(HealthSystem::kLink)},
                                {"Memory", state(HealthSystem::kMemory)},
                                {"SM", "Off"},
                                {"InfoROM", state(HealthSystem::kInforom)},
                                {"Thermal", state(HealthSystem::kThermal)},
                                {"Power", state(HealthSystem::kPower)},
                                {"Driver", state(HealthSystem::kDriver)},
                                {"NvSwitch NF", state(HealthSystem::kSwitch)},
                                {"NvSwitch F", state(HealthSystem::kSwitch)},
                                {"ConnectX", state(HealthSystem::kNetwork)}}};
  // DCGM prints this title even before JSON.
  return Print("Health monitor systems report\n" + tree.Render(json));
}

struct EntityHealth {
  std::optional<Health> health;  ///< Empty if no watched system could be checked.
  std::vector<TreeRow> errors;
  std::vector<std::string_view> unchecked;
};

EntityHealth CheckEntity(const Node& node, const ResolvedEntity& entity,
                         const std::set<HealthSystem>& watches) {
  EntityHealth entity_health;
  for (const HealthSystem system : kAllValues<HealthSystem>) {
    const SystemHealth result = CheckSystem(node, entity.gpu, system);
    // A GPU that cannot be used or read is reported even if the system is not watched.
    const bool severe =
        result.health > Health::kWarning || (!result.findings.empty() && !IsUp(*entity.gpu));
    if (!severe && !watches.contains(system)) continue;
    if (!result.checked) {
      entity_health.unchecked.push_back(EnumName(system));
      continue;
    }
    entity_health.health = std::max(entity_health.health.value_or(Health::kOk), result.health);
    if (result.findings.empty()) continue;
    const auto messages = std::views::transform(result.findings, &SystemFinding::message);
    entity_health.errors.push_back({std::string(kTitles[static_cast<std::size_t>(system)]),
                                    HealthWord(result.health), Wrapped(Join(messages, ", "), 54)});
  }
  return entity_health;
}

Result<ExitStatus> Check(const Node& node, const EntityGroup& group, bool json) {
  std::optional<Health> overall;
  TreeRow gpus{"GPU"};
  TreeRow instances{"GPU_I"};
  for (const ResolvedEntity& entity : ResolveEntities(node, group.members)) {
    EntityHealth entity_health = CheckEntity(node, entity, group.watches);
    overall = std::max(overall, entity_health.health);
    if (!entity_health.unchecked.empty()) {
      Warn(fmt::format("not checked on {}: {}; `gpuward health --verbose` says why", entity.Name(),
                       Join(entity_health.unchecked, ", ")));
    }
    if (entity_health.errors.empty()) continue;
    (entity.partition ? instances : gpus)
        .children.push_back({.label = entity.id ? std::to_string(*entity.id) : entity.uuid,
                             .value = HealthWord(*entity_health.health),
                             .children = {{.label = "Errors", .children = entity_health.errors}}});
  }
  TreeTable tree{25, 56, {"Health Monitor Report"}};
  tree.body.push_back({"Overall Health", overall ? HealthWord(*overall) : kAbsent});
  if (!gpus.children.empty()) tree.body.push_back(std::move(gpus));
  if (!instances.children.empty()) tree.body.push_back(std::move(instances));
  return Print(tree.Render(json));
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  const std::string_view action = TRY(arguments.OneOf({"set", "fetch", "check", "clear"}));
  const int id = TRY(GroupId(arguments, "group"));
  std::set<HealthSystem> systems;
  if (action == "set") systems = TRY(ParseSystems(arguments.Text("set")));
  const Node node = TRY(engine.ReadNode());
  if (action == "set" || action == "clear") return Set(engine, id, systems);

  const bool json = arguments.Has("json");
  if (action == "fetch")
    return Fetch(TRY(engine.FindGroup(node, id, "Unable to get health watches")), json);
  const EntityGroup group = TRY(engine.FindGroup(node, id, "Unable to check health watches"));
  if (group.watches.empty() && !engine.IsDisabled())
    return FailAsDcgm(DcgmStatus::kGeneric, "Health watches not enabled. Please enable watches. ");
  return Check(node, group, json);
}

}  // namespace

Subsystem HealthSubsystem() { return {"health", "gpuward health", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
