#include "wire/fleet/node_diff.h"

#include "wire/tables.h"

namespace gpuward::wire {
namespace tables {

// These lists define the format. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<GpuSubset>{&GpuSubset::vendor, &GpuSubset::model, &GpuSubset::indices};
template <>
constexpr std::tuple kFields<Difference>{&Difference::property, &Difference::gpus,
                                         &Difference::value, &Difference::usual,
                                         &Difference::nodes};
template <>
constexpr std::tuple kFields<NotCompared>{&NotCompared::reason, &NotCompared::gpus,
                                          &NotCompared::properties, &NotCompared::nodes};
template <>
constexpr std::tuple kFields<ModelCount>{&ModelCount::vendor, &ModelCount::model,
                                         &ModelCount::count};
template <>
constexpr std::tuple kFields<NodeGroup>{&NodeGroup::models, &NodeGroup::nodes,
                                        &NodeGroup::compared_nodes, &NodeGroup::differences,
                                        &NodeGroup::not_compared};
template <>
constexpr std::tuple kFields<SharedUuid>{&SharedUuid::uuid, &SharedUuid::nodes};
template <>
constexpr std::tuple kFields<NodeDiff>{&NodeDiff::groups, &NodeDiff::duplicate_uuids,
                                       &NodeDiff::simulated};

}  // namespace tables

std::string EncodeNodeDiff(const NodeDiff& diff) { return tables::TableWriter().Finish(diff); }

std::optional<NodeDiff> DecodeNodeDiff(std::string_view bytes) {
  return tables::ReadRoot<NodeDiff>(bytes);
}

}  // namespace gpuward::wire
