#include "wire/records/control_records.h"

#include "wire/tables.h"

namespace gpuward::wire {
namespace tables {

// These records are stored and outlive an upgrade, so only ever append to a list of fields.
template <>
constexpr std::tuple kFields<DriverInventory>{
    &DriverInventory::vendor,  &DriverInventory::state,           &DriverInventory::version,
    &DriverInventory::message, &DriverInventory::library_version, &DriverInventory::simulation,
    &DriverInventory::gpus};
template <>
constexpr std::tuple kFields<DetachRecord>{&DetachRecord::boot_id, &DetachRecord::by_command,
                                           &DetachRecord::operator_label, &DetachRecord::drivers};
template <>
constexpr std::tuple kFields<SettingOverride>{&SettingOverride::uuid, &SettingOverride::action,
                                              &SettingOverride::configured, &SettingOverride::value,
                                              &SettingOverride::energy_joules};
template <>
constexpr std::tuple kFields<SettingOverrides>{&SettingOverrides::boot_id,
                                               &SettingOverrides::overrides};

}  // namespace tables

namespace {

template <typename Record>
std::optional<Record> DecodeWithBootId(std::string_view bytes) {
  std::optional<Record> record = tables::ReadRoot<Record>(bytes);
  if (record && record->boot_id.empty()) return std::nullopt;
  return record;
}

}  // namespace

std::string Encode(const DetachRecord& record) { return tables::TableWriter().Finish(record); }
std::string Encode(const SettingOverrides& record) { return tables::TableWriter().Finish(record); }

std::optional<DetachRecord> DecodeDetachRecord(std::string_view bytes) {
  return DecodeWithBootId<DetachRecord>(bytes);
}

std::optional<SettingOverrides> DecodeSettingOverrides(std::string_view bytes) {
  return DecodeWithBootId<SettingOverrides>(bytes);
}

}  // namespace gpuward::wire
