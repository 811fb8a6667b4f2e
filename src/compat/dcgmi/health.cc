#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree.h"

namespace gpuward::compat::dcgmi {
namespace {

// The agent's own pace and memory make the last two moot.
constexpr auto kFlags = std::to_array<Flag>({{'g', "group", "GROUP"},
                                             {'s', "set", "SYSTEMS"},
                                             {'f', "fetch"},
                                             {'c', "check"},
                                             {0, "clear"},
                                             {'j', "json"},
                                             {'u', "update-interval", "SECONDS"},
                                             {'m', "max-keep-age", "SECONDS"}});

// Both in the order of `System`.
constexpr std::string_view kLetters = "pnmttd";
constexpr auto kTitles = Words("PCIe system", "NVLINK system", "Memory system", "Thermal system",
                               "Power system", "Driver");

Result<std::set<System>> ParseSystems(std::string_view letters) {
  if (letters == "a") letters = kLetters;
  if (letters.empty() || letters.find_first_not_of(kLetters) != std::string_view::npos) {
    return BadInput(
        fmt::format("this dcgmi cannot watch {}: it takes a, or any of d, m, n, p and t",
                    Quoted(letters)),
        "`gpuward health` has all that is checked, which is neither InfoROM nor ConnectX");
  }
  std::set<System> systems;
  for (const System system : kAll<System>) {
    if (letters.contains(kLetters[static_cast<std::size_t>(system)])) systems.insert(system);
  }
  return systems;
}

Result<ExitStatus> Set(const Host& host, int id, const std::set<System>& systems) {
  TRY(host.ChangeGroup(id, "Unable to set health watches", [&](Groups&, Group& group) {
    group.watches = systems;
    return Result<>();
  }));
  return Print("Health monitor systems set successfully.\n");
}

Result<ExitStatus> Fetch(const Group& group, bool json) {
  const auto state = [&](System system) { return group.watches.contains(system) ? "On" : "Off"; };
  const Tree tree{.label_width = 15,
                  .value_width = 66,
                  .body = {{"PCIe", state(System::kPcie)},
                           {"NVLINK", state(System::kLink)},
                           {"Memory", state(System::kMemory)},
                           {"SM", "Off"},
                           {"InfoROM", "Off"},
                           {"Thermal", state(System::kThermal)},
                           {"Power", state(System::kPower)},
                           {"Driver", state(System::kDriver)},
                           {"NvSwitch NF", "Off"},
                           {"NvSwitch F", "Off"},
                           {"ConnectX", "Off"}}};
  // DCGM puts the title before its JSON too.
  return Print("Health monitor systems report\n" + tree.Render(json));
}

struct Checkup {
  std::optional<Health> health;  ///< None if no watched system could be checked.
  std::vector<Branch> errors;
  std::vector<std::string_view> unchecked;
};

Checkup CheckOne(const Node& node, const Entity& entity, const std::set<System>& watches) {
  Checkup checkup;
  for (const System system : kAll<System>) {
    const Finding finding = Examine(node, entity, system);
    // Whatever is watched, a GPU that cannot be used or read must not be called healthy.
    const bool grave =
        finding.health > Health::kWarning || (!finding.messages.empty() && !IsUp(*entity.gpu));
    if (!grave && !watches.contains(system)) continue;
    if (!finding.checked) {
      checkup.unchecked.push_back(Word(system));
      continue;
    }
    checkup.health = std::max(checkup.health.value_or(Health::kOk), finding.health);
    if (finding.messages.empty()) continue;
    checkup.errors.push_back({std::string(kTitles[static_cast<std::size_t>(system)]),
                              HealthWord(finding.health),
                              Wrapped(Join(finding.messages, ", "), 54)});
  }
  return checkup;
}

Result<ExitStatus> Check(const Node& node, const Group& group, bool json) {
  std::optional<Health> overall;
  Branch gpus{"GPU"};
  Branch instances{"GPU_I"};
  for (const Entity& entity : Resolve(node, group.members)) {
    Checkup checkup = CheckOne(node, entity, group.watches);
    overall = std::max(overall, checkup.health);
    if (!checkup.unchecked.empty()) {
      Warn(fmt::format("not checked on {}, for lack of readings: {}", entity.Name(),
                       Join(checkup.unchecked, ", ")));
    }
    if (checkup.errors.empty()) continue;
    (entity.instance ? instances : gpus)
        .children.push_back({.label = entity.id ? std::to_string(*entity.id) : entity.uuid,
                             .value = HealthWord(*checkup.health),
                             .children = {{.label = "Errors", .children = checkup.errors}}});
  }
  Tree tree{25, 56, {"Health Monitor Report"}};
  tree.body.push_back({"Overall Health", overall ? HealthWord(*overall) : kAbsent});
  if (!gpus.children.empty()) tree.body.push_back(std::move(gpus));
  if (!instances.children.empty()) tree.body.push_back(std::move(instances));
  return Print(tree.Render(json));
}

Result<ExitStatus> Run(Host& host, const Arguments& arguments) {
  const std::string_view action = TRY(arguments.OneOf({"set", "fetch", "check", "clear"}));
  const int id = TRY(GroupId(arguments, "group"));
  std::set<System> systems;
  if (action == "set") systems = TRY(ParseSystems(arguments.Text("set")));
  const Node node = TRY(host.Read());
  if (action == "set" || action == "clear") return Set(host, id, systems);

  const bool json = arguments.Has("json");
  if (action == "fetch")
    return Fetch(TRY(host.FindGroup(node, id, "Unable to get health watches")), json);
  const Group group = TRY(host.FindGroup(node, id, "Unable to check health watches"));
  if (group.watches.empty() && !host.IsOff())
    return FailAsDcgm(DcgmStatus::kGeneric, "Health watches not enabled. Please enable watches. ");
  return Check(node, group, json);
}

}  // namespace

Subsystem HealthSubsystem() { return {"health", "gpuward health", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
