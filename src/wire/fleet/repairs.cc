#include "wire/fleet/repairs.h"

#include "wire/repair_fields.h"

namespace gpuward::wire {
namespace tables {

// These lists define the format. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<ListedRepair>{&ListedRepair::node, &ListedRepair::simulated,
                                           &ListedRepair::is_current, &ListedRepair::repair};
template <>
constexpr std::tuple kFields<RepairList>{&RepairList::repairs, &RepairList::unknown_nodes};
template <>
constexpr std::tuple kFields<BreakerStatus>{
    &BreakerStatus::stopped_at,     &BreakerStatus::stopped_by,
    &BreakerStatus::max_in_repair,  &BreakerStatus::in_repair,
    &BreakerStatus::waiting,        &BreakerStatus::stop_at_failures,
    &BreakerStatus::failure_window, &BreakerStatus::recently_failed};

}  // namespace tables

namespace {

template <typename Answer>
Result<Answer> DecodeAnswer(std::string_view bytes) {
  std::optional<Answer> answer = tables::ReadRoot<Answer>(bytes);
  if (!answer)
    return Fail(ErrorCode::kBadAnswer, "the answer is damaged, or is from a later release");
  return *std::move(answer);
}

}  // namespace

std::string Encode(const RepairList& list) { return tables::TableWriter().Finish(list); }

Result<RepairList> DecodeRepairList(std::string_view bytes) {
  return DecodeAnswer<RepairList>(bytes);
}

std::string Encode(const BreakerStatus& status) { return tables::TableWriter().Finish(status); }

Result<BreakerStatus> DecodeBreakerStatus(std::string_view bytes) {
  return DecodeAnswer<BreakerStatus>(bytes);
}

}  // namespace gpuward::wire
