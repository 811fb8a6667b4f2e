#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree_table.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<FlagSpec>({{'l', "list"},
                                                 {'c', "create", "NAME"},
                                                 {0, "default"},
                                                 {'d', "delete", "GROUP"},
                                                 {'g', "group", "GROUP"},
                                                 {'a', "add", "ENTITIES"},
                                                 {'r', "remove", "ENTITIES"},
                                                 {'i', "info"},
                                                 {'j', "json"}});

constexpr std::size_t kMaxGroups = 1024;
constexpr std::size_t kMaxNameBytes = 255;
constexpr std::string_view kAdded = "Add to group operation successful.\n";

TreeRow RowOfGroup(const Node& node, int id, const EntityGroup& group) {
  std::vector<std::string> names;
  for (const ResolvedEntity& entity : ResolveEntities(node, group.members))
    names.push_back(entity.Name());
  return {.label = std::to_string(id),
          .children = {{"Group ID", std::to_string(id)},
                       {"Group Name", group.name},
                       {"Entities", names.empty() ? "None" : Join(names, ", ")}}};
}

Result<ExitStatus> List(HostEngine& engine, bool json) {
  const Node node = TRY(engine.ReadNode());
  const GroupSet groups = TRY(engine.AllGroups(node));
  TreeRow all{"Groups"};
  for (const auto& [id, group] : groups.by_id) all.children.push_back(RowOfGroup(node, id, group));
  const std::string count = fmt::format("{} groups found.", groups.by_id.size());
  return Print(TreeTable{17, 56, {"GROUPS", count}, {all}}.Render(json));
}

Result<ExitStatus> Show(HostEngine& engine, int id, bool json) {
  const Node node = TRY(engine.ReadNode());
  const EntityGroup group = TRY(
      engine.FindGroup(node, id, fmt::format("Unable to retrieve information about group {}", id)));
  return Print(TreeTable{17, 56, {"GROUP INFO"}, {RowOfGroup(node, id, group)}}.Render(json));
}

Result<ExitStatus> Create(HostEngine& engine, const ParsedFlags& arguments) {
  const std::string name = arguments.Text("create");
  // If a script's variable for the name is unset, the next flag is taken as the name.
  if (name == "--default" || name == "-a" || name == "--add")
    return BadInput("--create needs the group's name");
  if (name.size() > kMaxNameBytes)
    return BadInput(fmt::format("a group's name may be at most {} bytes long", kMaxNameBytes));
  const Node node = TRY(engine.ReadNode());
  EntityGroup group{Printable(name)};
  if (arguments.Has("default")) group.members = AllGpus(node);
  const bool adds = arguments.Has("add") && !arguments.Has("default");  // DCGM does the same.
  if (adds) group.members = TRY(engine.Entities(node, arguments.Text("add")));

  int id = 0;
  TRY(engine.UpdateGroups([&](GroupSet& groups) -> Result<> {
    if (groups.by_id.size() >= kMaxGroups) {
      return FailAsDcgm(
          DcgmStatus::kLimit,
          fmt::format("Cannot create group {}. Return: Max limit reached for the object", name));
    }
    id = groups.next_id++;
    groups.by_id[id] = group;
    return {};
  }));
  return Print(fmt::format("Successfully created group \"{}\" with a group ID of {}\n{}",
                           group.name, id, adds ? kAdded : ""));
}

Result<> CheckChangeable(int id) {
  if (id > kAllSwitches) return {};
  return BadInput(fmt::format("group {} is built in, and cannot be changed", id));
}

// Deleting needs no agent, so that an epilog can always clean up.
Result<ExitStatus> Delete(const HostEngine& engine, int id) {
  TRY(CheckChangeable(id));
  TRY(engine.UpdateGroup(id, fmt::format("Cannot destroy group {}", id),
                         [&](GroupSet& groups, EntityGroup&) {
                           groups.by_id.erase(id);
                           return Result<>();
                         }));
  return Print(fmt::format("Successfully removed group {}\n", id));
}

Result<ExitStatus> Edit(HostEngine& engine, int id, std::string_view list, bool add) {
  TRY(CheckChangeable(id));
  const Node node = TRY(engine.ReadNode());
  const std::vector<ResolvedEntity> entities =
      ResolveEntities(node, TRY(engine.Entities(node, list)));
  const auto attempt = [&](std::string_view what) {
    return fmt::format("Unable to perform {} of {} {} group {}", add ? "add" : "remove", what,
                       add ? "into" : "in", id);
  };
  TRY(engine.UpdateGroup(id, attempt(list), [&](GroupSet&, EntityGroup& group) -> Result<> {
    for (const ResolvedEntity& entity : entities) {
      const bool was_there = std::erase(group.members, entity.uuid) > 0;
      if (was_there == add) {
        return FailAsDcgm(DcgmStatus::kBadParameter,
                          fmt::format("{}. Return: The GPU is {} the group.",
                                      attempt(entity.Name()), add ? "already in" : "not part of"));
      }
      if (add) group.members.push_back(entity.uuid);
    }
    return {};
  }));
  return Print(add ? kAdded : "Remove from group operation successful.\n");
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  const bool json = arguments.Has("json");
  const std::string_view action = TRY(arguments.OneOf({"list", "create", "delete", "group"}));
  for (const std::string_view flag : {"default", "add", "remove", "info"}) {
    const bool fits = action == "create" ? flag == "default" || flag == "add"
                                         : action == "group" && flag != "default";
    if (arguments.Has(flag) && !fits)
      return BadInput(fmt::format("--{} does not go with --{}", flag, action));
  }
  if (action == "create") return Create(engine, arguments);
  if (action == "list") return List(engine, json);
  const int id = TRY(GroupId(arguments, action));
  if (action == "delete") return Delete(engine, id);
  const std::string_view edit = TRY(arguments.OneOf({"add", "remove", "info"}));
  return edit == "info" ? Show(engine, id, json)
                        : Edit(engine, id, arguments.Text(edit), edit == "add");
}

}  // namespace

Subsystem GroupSubsystem() { return {"group", "gpuward list --gpu SELECTORS", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
