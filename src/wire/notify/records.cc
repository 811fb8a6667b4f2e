#include "wire/notify/records.h"

#include "wire/tables.h"

namespace gpuward::wire {
namespace tables {

// Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<AffectedJob>{&AffectedJob::kind, &AffectedJob::id,
                                          &AffectedJob::pod_namespace, &AffectedJob::user,
                                          &AffectedJob::account};
template <>
constexpr std::tuple kFields<Incident>{
    &Incident::kind,  &Incident::state, &Incident::node,      &Incident::subject, &Incident::gpu,
    &Incident::uuid,  &Incident::code,  &Incident::message,   &Incident::action,  &Incident::jobs,
    &Incident::since, &Incident::time,  &Incident::simulated, &Incident::id};
template <>
constexpr std::tuple kFields<NotifiedState>{&NotifiedState::faults, &NotifiedState::muted,
                                            &NotifiedState::repairs,
                                            &NotifiedState::drained_by_administrator};
template <>
constexpr std::tuple kFields<TargetAddress>{&TargetAddress::url, &TargetAddress::url_file};
template <>
constexpr std::tuple kFields<NotificationTarget>{
    &NotificationTarget::name,       &NotificationTarget::format,
    &NotificationTarget::on,         &NotificationTarget::hosts,
    &NotificationTarget::created,    &NotificationTarget::creator,
    &NotificationTarget::pending,    &NotificationTarget::failures,
    &NotificationTarget::last_error, &NotificationTarget::delivered_at};
template <>
constexpr std::tuple kFields<DeliveryRequest>{&DeliveryRequest::address, &DeliveryRequest::body,
                                              &DeliveryRequest::sysroot};
template <>
constexpr std::tuple kFields<TargetList>{&TargetList::targets};

}  // namespace tables

template <typename Record>
std::string EncodeNotifyRecord(const Record& record) {
  return tables::TableWriter().Finish(record);
}

template <typename Record>
Result<Record> DecodeNotifyRecord(std::string_view bytes) {
  Record record{};
  if (tables::TableReader(bytes).Root(record)) return record;
  return Fail("a record of notifications is damaged, or is from a later release");
}

#define GPUWARD_RECORD(Record)                            \
  template std::string EncodeNotifyRecord(const Record&); \
  template Result<Record> DecodeNotifyRecord(std::string_view)

GPUWARD_RECORD(Incident);
GPUWARD_RECORD(NotifiedState);
GPUWARD_RECORD(TargetAddress);
GPUWARD_RECORD(NotificationTarget);
GPUWARD_RECORD(DeliveryRequest);
GPUWARD_RECORD(TargetList);

}  // namespace gpuward::wire
