#include "wire/records/card_records.h"

#include "wire/card_fields.h"
#include "wire/diag/report_fields.h"

namespace gpuward::wire {
namespace tables {

// These lists define stored formats and the fleet protocol. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<Attribute>{&Attribute::key, &Attribute::value};
template <>
constexpr std::tuple kFields<CardStay>{&CardStay::pci_address, &CardStay::first_seen,
                                       &CardStay::last_seen};
template <>
constexpr std::tuple kFields<WearReading>{&WearReading::key, &WearReading::value};
template <>
constexpr std::tuple kFields<CardRecord>{
    &CardRecord::created_at, &CardRecord::vendor,       &CardRecord::identity,
    &CardRecord::serial,     &CardRecord::attributes,   &CardRecord::driver_version,
    &CardRecord::simulated,  &CardRecord::is_present,   &CardRecord::stays,
    &CardRecord::wear,       &CardRecord::fatal_faults, &CardRecord::new_start_at,
    &CardRecord::elsewhere};
template <>
constexpr std::tuple kFields<CardPlace>{&CardPlace::node,           &CardPlace::pci_address,
                                        &CardPlace::first_seen,     &CardPlace::last_seen,
                                        &CardPlace::driver_version, &CardPlace::is_current};
template <>
constexpr std::tuple kFields<CardFatalFault>{&CardFatalFault::node, &CardFatalFault::fault,
                                             &CardFatalFault::counts};
template <>
constexpr std::tuple kFields<CardEvent>{&CardEvent::node,    &CardEvent::time,
                                        &CardEvent::code,    &CardEvent::severity,
                                        &CardEvent::message, &CardEvent::kernel_line};
template <>
constexpr std::tuple kFields<CardLife>{
    &CardLife::vendor,       &CardLife::identity,        &CardLife::serial,
    &CardLife::attributes,   &CardLife::simulated,       &CardLife::is_repeat_offender,
    &CardLife::new_start_at, &CardLife::places,          &CardLife::fatal_faults,
    &CardLife::events,       &CardLife::has_more_events, &CardLife::wear,
    &CardLife::tests};

}  // namespace tables

std::string Encode(const CardRecord& record) { return tables::TableWriter().Finish(record); }
std::string Encode(const CardLife& life) { return tables::TableWriter().Finish(life); }

std::optional<CardRecord> DecodeCardRecord(std::string_view bytes) {
  return tables::ReadRoot<CardRecord>(bytes);
}

std::optional<CardLife> DecodeCardLife(std::string_view bytes) {
  return tables::ReadRoot<CardLife>(bytes);
}

}  // namespace gpuward::wire
