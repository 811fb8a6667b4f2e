#include "wire/records/repair_record.h"

#include "wire/repair_fields.h"

namespace gpuward::wire {
namespace tables {

// This record is stored and outlives an upgrade, so only ever append to a list of fields.
template <>
constexpr std::tuple kFields<RepairState>{
    &RepairState::repair,        &RepairState::pci_address,
    &RepairState::boot_id,       &RepairState::command_id,
    &RepairState::may_reboot,    &RepairState::retry_at,
    &RepairState::tests_started, &RepairState::needs_test,
    &RepairState::fault_remains, &RepairState::automatic_in_a_row,
    &RepairState::mig_profiles};
template <>
constexpr std::tuple kFields<RepairRecord>{&RepairRecord::states};

}  // namespace tables

std::string Encode(const RepairRecord& record) { return tables::TableWriter().Finish(record); }

// A record without a repair is never stored. Bytes that decode as one are therefore damaged, as a
// file of zeros is.
std::optional<RepairRecord> DecodeRepairRecord(std::string_view bytes) {
  std::optional<RepairRecord> record = tables::ReadRoot<RepairRecord>(bytes);
  if (record && record->states.empty()) return std::nullopt;
  return record;
}

}  // namespace gpuward::wire
