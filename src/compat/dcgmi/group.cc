#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<Flag>({{'l', "list"},
                                             {'c', "create", "NAME"},
                                             {0, "default"},
                                             {'d', "delete", "GROUP"},
                                             {'g', "group", "GROUP"},
                                             {'a', "add", "ENTITIES"},
                                             {'r', "remove", "ENTITIES"},
                                             {'i', "info"},
                                             {'j', "json"}});

constexpr std::size_t kMaxGroups = 1024;
constexpr std::size_t kLongestName = 255;
constexpr std::string_view kAdded = "Add to group operation successful.\n";

Branch BranchOf(const Node& node, int id, const Group& group) {
  std::vector<std::string> names;
  for (const Entity& entity : Resolve(node, group.members)) names.push_back(entity.Name());
  return {.label = std::to_string(id),
          .children = {{"Group ID", std::to_string(id)},
                       {"Group Name", group.name},
                       {"Entities", names.empty() ? "None" : Join(names, ", ")}}};
}

Result<ExitStatus> List(Host& host, bool json) {
  const Node node = TRY(host.Read());
  const Groups groups = TRY(host.AllGroups(node));
  Branch all{"Groups"};
  for (const auto& [id, group] : groups.by_id) all.children.push_back(BranchOf(node, id, group));
  const std::string count = fmt::format("{} groups found.", groups.by_id.size());
  return Print(Tree{17, 56, {"GROUPS", count}, {all}}.Render(json));
}

Result<ExitStatus> Show(Host& host, int id, bool json) {
  const Node node = TRY(host.Read());
  const Group group = TRY(
      host.FindGroup(node, id, fmt::format("Unable to retrieve information about group {}", id)));
  return Print(Tree{17, 56, {"GROUP INFO"}, {BranchOf(node, id, group)}}.Render(json));
}

Result<ExitStatus> Create(Host& host, const Arguments& arguments) {
  const std::string name = arguments.Text("create");
  // What an unset variable in a script comes to.
  if (name == "--default" || name == "-a" || name == "--add")
    return BadInput("--create needs the group's name");
  if (name.size() > kLongestName)
    return BadInput(fmt::format("a group's name may have {} bytes", kLongestName));
  const Node node = TRY(host.Read());
  Group group{Printable(name)};
  if (arguments.Has("default")) group.members = AllGpus(node);
  const bool adds = arguments.Has("add") && !arguments.Has("default");  // As in DCGM.
  if (adds) group.members = TRY(host.Entities(node, arguments.Text("add")));

  int id = 0;
  TRY(host.Change([&](Groups& groups) -> Result<> {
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

// It needs no agent, so that an epilog can always tidy up.
Result<ExitStatus> Delete(const Host& host, int id) {
  TRY(CheckChangeable(id));
  TRY(host.ChangeGroup(id, fmt::format("Cannot destroy group {}", id), [&](Groups& groups, Group&) {
    groups.by_id.erase(id);
    return Result<>();
  }));
  return Print(fmt::format("Successfully removed group {}\n", id));
}

Result<ExitStatus> Edit(Host& host, int id, std::string_view list, bool add) {
  TRY(CheckChangeable(id));
  const Node node = TRY(host.Read());
  const std::vector<Entity> entities = Resolve(node, TRY(host.Entities(node, list)));
  const auto attempt = [&](std::string_view what) {
    return fmt::format("Unable to perform {} of {} {} group {}", add ? "add" : "remove", what,
                       add ? "into" : "in", id);
  };
  TRY(host.ChangeGroup(id, attempt(list), [&](Groups&, Group& group) -> Result<> {
    for (const Entity& entity : entities) {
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

Result<ExitStatus> Run(Host& host, const Arguments& arguments) {
  const bool json = arguments.Has("json");
  const std::string_view action = TRY(arguments.OneOf({"list", "create", "delete", "group"}));
  for (const std::string_view flag : {"default", "add", "remove", "info"}) {
    const bool fits = action == "create" ? flag == "default" || flag == "add"
                                         : action == "group" && flag != "default";
    if (arguments.Has(flag) && !fits)
      return BadInput(fmt::format("--{} does not go with --{}", flag, action));
  }
  if (action == "create") return Create(host, arguments);
  if (action == "list") return List(host, json);
  const int id = TRY(GroupId(arguments, action));
  if (action == "delete") return Delete(host, id);
  const std::string_view edit = TRY(arguments.OneOf({"add", "remove", "info"}));
  return edit == "info" ? Show(host, id, json)
                        : Edit(host, id, arguments.Text(edit), edit == "add");
}

}  // namespace

Subsystem GroupSubsystem() { return {"group", "gpuward list --gpu SELECTORS", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
