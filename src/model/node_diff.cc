#include "model/node_diff.h"

#include <algorithm>
#include <cmath>
#include <expected>
#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "model/holders.h"

namespace gpuward {
namespace {

using enum ComparedProperty;
using enum NotComparedReason;

using Value = std::expected<std::string, NotComparedReason>;
using ValueCounts = std::map<std::string_view, int>;

/// A node, with its GPUs in the order of their models and then of their slots.
struct GroupMember {
  const NodeView* node;
  std::vector<const GpuSummary*> gpus;
};

/// A card whose driver could not start it has no name, so it borrows that of a card like it.
const std::string& ModelOf(const GpuSummary& gpu, const NodeSummary& summary) {
  const Identity& own = gpu.identity;
  if (!own.name.empty() || own.pci_id.empty()) return own.name;
  const auto alike = std::ranges::find_if(summary.gpus, [&](const GpuSummary& other) {
    return other.identity.pci_id == own.pci_id && !other.identity.name.empty();
  });
  return alike == summary.gpus.end() ? own.name : alike->identity.name;
}

/// A lost GPU keeps its node in the group, unless another card has taken its slot.
bool WasReplaced(const GpuSummary& gpu, const NodeSummary& summary) {
  const std::string& slot = gpu.identity.pci_address;
  return !gpu.index && !slot.empty() &&
         std::ranges::any_of(summary.gpus, [&](const GpuSummary& other) {
           return other.index && other.identity.pci_address == slot;
         });
}

GroupMember MemberFor(const NodeView& node) {
  GroupMember member{&node, {}};
  for (const GpuSummary& gpu : node.summary.gpus) {
    if (!WasReplaced(gpu, node.summary)) member.gpus.push_back(&gpu);
  }
  std::ranges::sort(member.gpus, {}, [&](const GpuSummary* gpu) {
    return std::tie(gpu->vendor, ModelOf(*gpu, node.summary), gpu->identity.pci_address,
                    gpu->index);
  });
  return member;
}

std::vector<ModelCount> ModelsOf(const GroupMember& member) {
  std::vector<ModelCount> models;
  for (const GpuSummary* gpu : member.gpus) {
    const std::string& model = ModelOf(*gpu, member.node->summary);
    if (models.empty() || models.back().vendor != gpu->vendor || models.back().model != model)
      models.push_back({gpu->vendor, model});
    ++models.back().count;
  }
  return models;
}

/// Returns an empty string if the report lacks the value.
std::string TextOf(const GpuSummary& gpu, ComparedProperty property) {
  const auto number = [&](Metric metric, std::string_view before, std::string_view after) {
    const std::optional<double> value = gpu[metric];
    return value ? fmt::format("{}{}{}", before, std::round(*value), after) : "";
  };
  switch (property) {
    case kDriver:
      break;
    case kVbios:
      return gpu.vbios;
    case kEccMode:
      if (!gpu[Metric::kEccEnabled]) break;
      return gpu[Metric::kEccEnabled] == 0 ? "off" : "on";
    case kPowerLimit:
      return number(Metric::kPowerLimit, "", " W");
    case kLinksUp:
      return gpu.links ? std::to_string(*gpu.links) : "";
    case kPcieLanes:
      return number(Metric::kPcieLanes, "x", "");
    case kPcieMaxGeneration:
      return number(Metric::kPcieMaxGeneration, "Gen", "");
  }
  return "";
}

Value ValueOf(const GpuSummary& gpu, ComparedProperty property) {
  if (!gpu.index || gpu.health >= Health::kUnresponsive) return std::unexpected(kGpuUnavailable);
  if (std::string text = TextOf(gpu, property); !text.empty()) return text;
  if (!HasDetails(gpu) && property != kEccMode && property != kPowerLimit)
    return std::unexpected(kOldAgent);
  const bool is_idle_link = property == kPcieLanes && gpu[Metric::kPcieMaxGeneration] &&
                            gpu[Metric::kUtilization].has_value();
  return std::unexpected(is_idle_link ? kIdleLink : kNotReported);
}

Value DriverOf(const NodeSummary& summary, Vendor vendor) {
  const auto driver = std::ranges::find(summary.drivers, vendor, &DriverStatus::vendor);
  if (driver == summary.drivers.end() || driver->version.empty())
    return std::unexpected(kNotReported);
  return driver->version;
}

/// Returns the values that share the highest count.
std::vector<std::string_view> MostCommon(const ValueCounts& counts) {
  std::vector<std::string_view> leaders;
  for (int most = 0; const auto& [value, count] : counts) {
    if (count > most) leaders.clear();
    if (count >= most) leaders.push_back(value);
    most = std::max(most, count);
  }
  return leaders;
}

/// Returns the usual value at each position, or an empty string if there is none. `rows` has a row
/// for each node. A tie goes to the value that is usual at more of the other positions, so that
/// one odd GPU stands out even between two nodes.
std::vector<std::string_view> UsualValues(const std::vector<std::vector<Value>>& rows) {
  std::vector<std::vector<std::string_view>> leaders;
  ValueCounts positions_won;
  for (std::size_t position = 0; position < rows.front().size(); ++position) {
    ValueCounts counts;
    for (const std::vector<Value>& row : rows) {
      if (row[position]) ++counts[*row[position]];
    }
    leaders.push_back(MostCommon(counts));
    if (leaders.back().size() == 1) ++positions_won[leaders.back().front()];
  }
  std::vector<std::string_view> usual;
  for (const std::vector<std::string_view>& tied : leaders) {
    ValueCounts wins;
    for (const std::string_view value : tied) wins[value] = positions_won[value];
    const std::vector<std::string_view> winners = MostCommon(wins);
    usual.push_back(winners.size() == 1 ? winners.front() : "");
  }
  return usual;
}

/// Moves the nodes into the entries that they were collected under.
template <typename Entry>
std::vector<Entry> WithNodes(std::map<Entry, std::vector<std::string>>& nodes_by_entry) {
  std::vector<Entry> entries;
  entries.reserve(nodes_by_entry.size());
  for (auto& [entry, nodes] : nodes_by_entry) entries.emplace_back(entry).nodes = std::move(nodes);
  return entries;
}

/// Compares the connected nodes of one group, of which there are at least two.
class GroupComparison {
 public:
  explicit GroupComparison(std::span<const GroupMember> members)
      : members_(members), unknown_(members.size()) {}

  void CompareDrivers(Vendor vendor) {
    std::vector<std::vector<Value>> rows;
    for (const GroupMember& member : members_)
      rows.push_back({DriverOf(member.node->summary, vendor)});
    Compare(kDriver, {vendor}, 0, rows);
  }

  /// `first` is the position of the model's first GPU in each member.
  void CompareGpus(const ModelCount& model, std::size_t first) {
    for (const ComparedProperty property : kAllValues<ComparedProperty>) {
      if (property == kDriver) continue;
      std::vector<std::vector<Value>> rows;
      for (const GroupMember& member : members_) {
        std::vector<Value>& row = rows.emplace_back();
        for (const GpuSummary* gpu : std::span(member.gpus).subspan(first, model.count))
          row.push_back(ValueOf(*gpu, property));
      }
      Compare(property, {model.vendor, model.model}, first, rows);
    }
  }

  void AddResultsTo(NodeGroup& group) {
    group.differences = WithNodes(differences_);
    std::map<NotCompared, std::vector<std::string>> not_compared;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      for (const auto& [cause, properties] : unknown_[i])
        not_compared[{cause.first, cause.second, properties}].push_back(members_[i].node->name);
    }
    std::ranges::move(WithNodes(not_compared), std::back_inserter(group.not_compared));
  }

 private:
  void Compare(ComparedProperty property, const GpuSubset& all, std::size_t first,
               const std::vector<std::vector<Value>>& rows) {
    using Positions = std::vector<std::size_t>;
    const std::vector<std::string_view> usual = UsualValues(rows);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      std::map<std::pair<std::string, std::string>, Positions> odd;
      std::map<NotComparedReason, Positions> unknown;
      for (std::size_t position = 0; position < usual.size(); ++position) {
        const Value& value = rows[i][position];
        if (!value) {
          unknown[value.error()].push_back(first + position);
        } else if (*value != usual[position]) {
          odd[{*value, std::string(usual[position])}].push_back(first + position);
        }
      }
      const auto subset = [&](const Positions& positions) {
        if (positions.size() == usual.size()) return all;
        std::vector<int> indices;
        for (const std::size_t position : positions) {
          if (const auto index = members_[i].gpus[position]->index) indices.push_back(*index);
        }
        std::ranges::sort(indices);
        return GpuSubset{all.vendor, all.model, std::move(indices)};
      };
      for (const auto& [values, positions] : odd) {
        differences_[{property, subset(positions), values.first, values.second}].push_back(
            members_[i].node->name);
      }
      for (const auto& [reason, positions] : unknown)
        unknown_[i][{reason, subset(positions)}].push_back(property);
    }
  }

  std::span<const GroupMember> members_;
  std::map<Difference, std::vector<std::string>> differences_;
  // For each member, the properties that are unknown for each reason and on each set of GPUs.
  std::vector<std::map<std::pair<NotComparedReason, GpuSubset>, std::vector<ComparedProperty>>>
      unknown_;
};

NodeGroup CompareGroup(const std::vector<ModelCount>& models, std::vector<GroupMember> members) {
  NodeGroup group{models};
  const auto leave_out = [&](NotComparedReason reason, std::vector<std::string> nodes) {
    constexpr auto kAll = kAllValues<ComparedProperty>;
    if (!nodes.empty())
      group.not_compared.push_back({reason, {}, {kAll.begin(), kAll.end()}, std::move(nodes)});
  };
  std::vector<std::string> not_connected;
  for (const GroupMember& member : members) {
    group.nodes.push_back(member.node->name);
    if (!member.node->IsConnected()) not_connected.push_back(member.node->name);
  }
  leave_out(kNotConnected, std::move(not_connected));
  std::erase_if(members, [](const GroupMember& member) { return !member.node->IsConnected(); });
  if (models.empty()) return group;
  if (members.size() == 1) leave_out(kNoPeer, {members.front().node->name});
  if (members.size() < 2) return group;

  group.compared_nodes = static_cast<int>(members.size());
  GroupComparison comparison(members);
  for (const Vendor vendor : kAllValues<Vendor>) {
    if (std::ranges::count(models, vendor, &ModelCount::vendor) > 0)
      comparison.CompareDrivers(vendor);
  }
  for (std::size_t first = 0; const ModelCount& model : models) {
    comparison.CompareGpus(model, first);
    first += model.count;
  }
  comparison.AddResultsTo(group);
  return group;
}

}  // namespace

bool NodeDiff::HasFindings() const {
  return !duplicate_uuids.empty() || std::ranges::any_of(groups, [](const NodeGroup& group) {
    return !group.differences.empty();
  });
}

NodeDiff DiffNodes(std::span<const NodeView> nodes) {
  NodeDiff diff;
  std::map<std::vector<ModelCount>, std::vector<GroupMember>> groups;
  std::map<std::string, std::set<std::string>> nodes_by_uuid;
  for (const NodeView& node : nodes) {
    GroupMember member = MemberFor(node);
    std::vector<GroupMember>& group = groups[ModelsOf(member)];
    group.push_back(std::move(member));
    for (const DuplicateUuid& duplicate : node.duplicate_uuids)
      nodes_by_uuid[duplicate.uuid].insert({node.name, duplicate.other_node});
    diff.simulated = diff.simulated || node.summary.simulated;
  }
  for (auto& [models, members] : groups)
    diff.groups.push_back(CompareGroup(models, std::move(members)));
  std::ranges::sort(diff.groups, {}, [](const NodeGroup& group) {
    return std::pair(-std::ssize(group.nodes), std::string_view(group.nodes.front()));
  });
  for (const auto& [uuid, names] : nodes_by_uuid)
    diff.duplicate_uuids.push_back({uuid, {names.begin(), names.end()}});
  return diff;
}

}  // namespace gpuward
