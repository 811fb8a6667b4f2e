#include "wire/fleet/messages.h"

#include "wire/card_fields.h"
#include "wire/diag/report_fields.h"
#include "wire/records/diagnosis_fields.h"
#include "wire/repair_fields.h"
#include "wire/tables.h"

namespace gpuward::wire {
namespace tables {

// These lists define stored formats and the fleet protocol. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<DriverStatus>{&DriverStatus::vendor, &DriverStatus::state,
                                           &DriverStatus::version};
template <>
constexpr std::tuple kFields<Instruction>{&Instruction::action, &Instruction::value,
                                          &Instruction::low, &Instruction::high};
template <>
constexpr std::tuple kFields<Command>{
    &Command::id,         &Command::time,         &Command::who,        &Command::from,
    &Command::gpus,       &Command::instructions, &Command::force,      &Command::dry_run,
    &Command::timeout,    &Command::job,          &Command::diag_tests, &Command::diag_duration,
    &Command::diag_lease, &Command::skip_breaker};
template <>
constexpr std::tuple kFields<MigProfile>{&MigProfile::name,          &MigProfile::slices,
                                         &MigProfile::memory_bytes,  &MigProfile::multiprocessors,
                                         &MigProfile::max_instances, &MigProfile::free};
template <>
constexpr std::tuple kFields<ChangeRecord>{
    &ChangeRecord::index,   &ChangeRecord::uuid,    &ChangeRecord::action,
    &ChangeRecord::before,  &ChangeRecord::wanted,  &ChangeRecord::after,
    &ChangeRecord::outcome, &ChangeRecord::message, &ChangeRecord::profiles};
template <>
constexpr std::tuple kFields<Receipt>{&Receipt::node,  &Receipt::command, &Receipt::outcome,
                                      &Receipt::error, &Receipt::changes, &Receipt::simulated};
template <>
constexpr std::tuple kFields<SettingState>{
    &SettingState::unavailable,   &SettingState::value,     &SettingState::pending,
    &SettingState::default_value, &SettingState::min,       &SettingState::max,
    &SettingState::profiles,      &SettingState::processes, &SettingState::linked_gpus};
template <>
constexpr std::tuple kFields<ControlRequest>{&ControlRequest::gpu, &ControlRequest::instruction,
                                             &ControlRequest::apply};
template <>
constexpr std::tuple kFields<ControlReply>{&ControlReply::failure, &ControlReply::setting};
template <>
constexpr std::tuple kFields<GpuHolder>{&GpuHolder::kind,    &GpuHolder::id,
                                        &GpuHolder::account, &GpuHolder::pod_namespace,
                                        &GpuHolder::user,    &GpuHolder::claimed};
template <>
constexpr std::tuple kFields<DuplicateUuid>{&DuplicateUuid::uuid, &DuplicateUuid::other_node};
template <>
constexpr std::tuple kFields<GpuSummary>{&GpuSummary::vendor,
                                         &GpuSummary::index,
                                         &GpuSummary::ordinal,
                                         &GpuSummary::identity,
                                         &GpuSummary::health,
                                         &GpuSummary::reason,
                                         &GpuSummary::allocation,
                                         &GpuSummary::compute_mode,
                                         &GpuSummary::values,
                                         &GpuSummary::holders,
                                         &GpuSummary::serial,
                                         &GpuSummary::vbios,
                                         &GpuSummary::links,
                                         &GpuSummary::code,
                                         &GpuSummary::action,
                                         &GpuSummary::idle_seconds,
                                         &GpuSummary::idle_is_lower_bound};
template <>
constexpr std::tuple kFields<HealthReason>{&HealthReason::code, &HealthReason::message,
                                           &HealthReason::action, &HealthReason::since,
                                           &HealthReason::severity};
template <>
constexpr std::tuple kFields<GpuStall>{&GpuStall::since, &GpuStall::followed_steady_work,
                                       &GpuStall::utilization, &GpuStall::sm_active,
                                       &GpuStall::has_link_reading};
template <>
constexpr std::tuple kFields<GpuLoad>{
    &GpuLoad::utilization,      &GpuLoad::sm_active,         &GpuLoad::clock_hertz,
    &GpuLoad::max_clock_hertz,  &GpuLoad::power_watts,       &GpuLoad::temperature,
    &GpuLoad::power_throttled,  &GpuLoad::thermal_throttled, &GpuLoad::link_degraded,
    &GpuLoad::neighbour_active, &GpuLoad::settled_load};
template <>
constexpr std::tuple kFields<GpuActivity>{&GpuActivity::gpu, &GpuActivity::state,
                                          &GpuActivity::stall, &GpuActivity::load};
template <>
constexpr std::tuple kFields<JobActivity>{
    &JobActivity::group, &JobActivity::serial,       &JobActivity::id,
    &JobActivity::time,  &JobActivity::min_duration, &JobActivity::host_progress_at,
    &JobActivity::gpus,  &JobActivity::raised};
template <>
constexpr std::tuple kFields<JobVerdict>{&JobVerdict::serial, &JobVerdict::diagnoses};
template <>
constexpr std::tuple kFields<NodeSummary>{
    &NodeSummary::gpus,         &NodeSummary::drivers,   &NodeSummary::simulated,
    &NodeSummary::version,      &NodeSummary::listen,    &NodeSummary::excluded_uuids,
    &NodeSummary::findings,     &NodeSummary::runs_diag, &NodeSummary::jobs,
    &NodeSummary::runs_repairs, &NodeSummary::drain,     &NodeSummary::repairs};
template <>
constexpr std::tuple kFields<HostIdentity>{&HostIdentity::name, &HostIdentity::address,
                                           &HostIdentity::product_uuid, &HostIdentity::agent_run,
                                           &HostIdentity::gpus};
template <>
constexpr std::tuple kFields<RefusedHost>{&RefusedHost::host, &RefusedHost::refused_at};
template <>
constexpr std::tuple kFields<NodeDeclaration>{&NodeDeclaration::node, &NodeDeclaration::gpus,
                                              &NodeDeclaration::processors,
                                              &NodeDeclaration::properties};
template <>
constexpr std::tuple kFields<NodeView>{
    &NodeView::name,        &NodeView::state,         &NodeView::reason,
    &NodeView::since,       &NodeView::drained,       &NodeView::declared,
    &NodeView::address,     &NodeView::reported_at,   &NodeView::gpus,
    &NodeView::missing,     &NodeView::free,          &NodeView::model,
    &NodeView::health,      &NodeView::problem,       &NodeView::utilization,
    &NodeView::power_watts, &NodeView::summary,       &NodeView::other_models,
    &NodeView::host_name,   &NodeView::refused_hosts, &NodeView::duplicate_uuids};
template <>
constexpr std::tuple kFields<Token>{&Token::name,     &Token::role,    &Token::created,
                                    &Token::expires,  &Token::creator, &Token::hosts,
                                    &Token::reusable, &Token::revision};
template <>
constexpr std::tuple kFields<NodeQuery>{&NodeQuery::request_id, &NodeQuery::route,
                                        &NodeQuery::parameters};
template <>
constexpr std::tuple kFields<NodeQueryResult>{&NodeQueryResult::request_id,
                                              &NodeQueryResult::status, &NodeQueryResult::body,
                                              &NodeQueryResult::has_more};
template <>
constexpr std::tuple kFields<ServerWelcome>{
    &ServerWelcome::report_interval, &ServerWelcome::reconnect_window,
    &ServerWelcome::expected_gpus, &ServerWelcome::wants_introduction,
    &ServerWelcome::keeps_records};
template <>
constexpr std::tuple kFields<DispatchedCommand>{
    &DispatchedCommand::command, &DispatchedCommand::accept_by, &DispatchedCommand::start_by};
template <>
constexpr std::tuple kFields<Enrolment>{&Enrolment::version,     &Enrolment::node,
                                        &Enrolment::servers,     &Enrolment::authority,
                                        &Enrolment::certificate, &Enrolment::key};
template <>
constexpr std::tuple kFields<EncodedRecord>{&EncodedRecord::kind, &EncodedRecord::bytes};
template <>
constexpr std::tuple kFields<RecordBatch>{&RecordBatch::log_id, &RecordBatch::after,
                                          &RecordBatch::through, &RecordBatch::records,
                                          &RecordBatch::simulated};
template <>
constexpr std::tuple kFields<RecordAck>{&RecordAck::stored_through, &RecordAck::progress_period};
template <>
constexpr std::tuple kFields<RepairPermit>{&RepairPermit::repair_ids, &RepairPermit::refusal};
template <>
constexpr std::tuple kFields<FromNode>{
    &FromNode::sent_at, &FromNode::report,   &FromNode::accepted_command_id, &FromNode::receipts,
    &FromNode::result,  &FromNode::stopping, &FromNode::introduction,        &FromNode::records};
template <>
constexpr std::tuple kFields<FromServer>{&FromServer::welcome,
                                         &FromServer::dispatch,
                                         &FromServer::query,
                                         &FromServer::stored_receipt_ids,
                                         &FromServer::unresolved_commands,
                                         &FromServer::certificate,
                                         &FromServer::disconnect_reason,
                                         &FromServer::record_ack,
                                         &FromServer::drained,
                                         &FromServer::card_faults,
                                         &FromServer::job_verdicts,
                                         &FromServer::drain_reason,
                                         &FromServer::repair_permit};
template <>
constexpr std::tuple kFields<NodeSpec>{&NodeSpec::key,           &NodeSpec::revoked_at,
                                       &NodeSpec::drain_reason,  &NodeSpec::declared,
                                       &NodeSpec::removed,       &NodeSpec::revoked_at_revision,
                                       &NodeSpec::refused_hosts, &NodeSpec::permitted_repairs};
template <>
constexpr std::tuple kFields<NodeStatus>{
    &NodeStatus::session,     &NodeStatus::replica,      &NodeStatus::connected,
    &NodeStatus::down_reason, &NodeStatus::since,        &NodeStatus::address,
    &NodeStatus::reported_at, &NodeStatus::summary,      &NodeStatus::host,
    &NodeStatus::host_key,    &NodeStatus::original_gpus};
template <>
constexpr std::tuple kFields<ReplicaMessage>{&ReplicaMessage::sender, &ReplicaMessage::request_id,
                                             &ReplicaMessage::node,   &ReplicaMessage::command,
                                             &ReplicaMessage::query,  &ReplicaMessage::receipt,
                                             &ReplicaMessage::result, &ReplicaMessage::age};
template <>
constexpr std::tuple kFields<ApiReply>{&ApiReply::receipts,  &ApiReply::nodes,
                                       &ApiReply::tokens,    &ApiReply::secret,
                                       &ApiReply::enrolment, &ApiReply::diag_reports};

}  // namespace tables

template <typename Message>
std::string ToBytes(const Message& message) {
  return tables::TableWriter().Finish(message);
}

template <typename Message>
std::optional<Message> FromBytes(std::string_view bytes) {
  Message message{};
  return tables::TableReader(bytes).Root(message) ? std::optional(std::move(message))
                                                  : std::nullopt;
}

#define GPUWARD_MESSAGE(Message)                \
  template std::string ToBytes(const Message&); \
  template std::optional<Message> FromBytes(std::string_view)

GPUWARD_MESSAGE(ControlRequest);
GPUWARD_MESSAGE(ControlReply);
GPUWARD_MESSAGE(Receipt);
GPUWARD_MESSAGE(Token);
GPUWARD_MESSAGE(Enrolment);
GPUWARD_MESSAGE(FromNode);
GPUWARD_MESSAGE(FromServer);
GPUWARD_MESSAGE(NodeSpec);
GPUWARD_MESSAGE(NodeStatus);
GPUWARD_MESSAGE(ReplicaMessage);
GPUWARD_MESSAGE(ApiReply);

}  // namespace gpuward::wire
