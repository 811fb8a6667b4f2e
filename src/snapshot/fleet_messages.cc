#include "snapshot/fleet_messages.h"

#include "snapshot/tables.h"

namespace gpuward::snapshot {
namespace tables {

// These are stored, and pass between releases. Only ever append to one.
template <>
constexpr std::tuple kFields<DriverStatus>{&DriverStatus::vendor, &DriverStatus::state,
                                           &DriverStatus::version};
template <>
constexpr std::tuple kFields<Order>{&Order::action, &Order::value, &Order::low, &Order::high};
template <>
constexpr std::tuple kFields<Command>{
    &Command::id,     &Command::time,  &Command::who,     &Command::from,    &Command::gpus,
    &Command::orders, &Command::force, &Command::dry_run, &Command::timeout, &Command::job};
template <>
constexpr std::tuple kFields<Objection>{&Objection::code, &Objection::message, &Objection::cure};
template <>
constexpr std::tuple kFields<MigProfile>{&MigProfile::name,         &MigProfile::slices,
                                         &MigProfile::memory_bytes, &MigProfile::multiprocessors,
                                         &MigProfile::most,         &MigProfile::free};
template <>
constexpr std::tuple kFields<Change>{&Change::index,  &Change::uuid,    &Change::action,
                                     &Change::before, &Change::wanted,  &Change::after,
                                     &Change::fate,   &Change::message, &Change::profiles};
template <>
constexpr std::tuple kFields<Receipt>{&Receipt::node,      &Receipt::command, &Receipt::fate,
                                      &Receipt::objection, &Receipt::changes, &Receipt::simulated};
template <>
constexpr std::tuple kFields<Knob>{&Knob::obstacle, &Knob::value,     &Knob::pending,
                                   &Knob::usual,    &Knob::least,     &Knob::most,
                                   &Knob::profiles, &Knob::processes, &Knob::companions};
template <>
constexpr std::tuple kFields<Step>{&Step::gpu, &Step::order, &Step::apply};
template <>
constexpr std::tuple kFields<StepResult>{&StepResult::failure, &StepResult::knob};
template <>
constexpr std::tuple kFields<GpuBrief>{
    &GpuBrief::vendor,     &GpuBrief::index,        &GpuBrief::ordinal,
    &GpuBrief::identity,   &GpuBrief::health,       &GpuBrief::reason,
    &GpuBrief::allocation, &GpuBrief::compute_mode, &GpuBrief::values};
template <>
constexpr std::tuple kFields<Brief>{&Brief::gpus,    &Brief::drivers, &Brief::simulated,
                                    &Brief::version, &Brief::listen,  &Brief::dismissed};
template <>
constexpr std::tuple kFields<HostIdentity>{&HostIdentity::name, &HostIdentity::address,
                                           &HostIdentity::product_uuid, &HostIdentity::agent_run,
                                           &HostIdentity::gpus};
template <>
constexpr std::tuple kFields<RefusedHost>{&RefusedHost::host, &RefusedHost::refused_at};
template <>
constexpr std::tuple kFields<Declaration>{&Declaration::node, &Declaration::gpus,
                                          &Declaration::processors, &Declaration::properties};
template <>
constexpr std::tuple kFields<NodeView>{
    &NodeView::name,    &NodeView::state,        &NodeView::reason,      &NodeView::since,
    &NodeView::drained, &NodeView::declared,     &NodeView::address,     &NodeView::reported_at,
    &NodeView::gpus,    &NodeView::missing,      &NodeView::free,        &NodeView::model,
    &NodeView::health,  &NodeView::trouble,      &NodeView::utilization, &NodeView::power_watts,
    &NodeView::brief,   &NodeView::other_models, &NodeView::host_name,   &NodeView::refused_hosts};
template <>
constexpr std::tuple kFields<Token>{&Token::name,     &Token::role,    &Token::created,
                                    &Token::expires,  &Token::creator, &Token::hosts,
                                    &Token::reusable, &Token::revision};
template <>
constexpr std::tuple kFields<Query>{&Query::ticket, &Query::route, &Query::parameters,
                                    &Query::takes_parts};
template <>
constexpr std::tuple kFields<QueryResult>{&QueryResult::ticket, &QueryResult::status,
                                          &QueryResult::body, &QueryResult::continues};
template <>
constexpr std::tuple kFields<Welcome>{&Welcome::interval, &Welcome::spread, &Welcome::expected,
                                      &Welcome::wants_introduction};
template <>
constexpr std::tuple kFields<Dispatch>{&Dispatch::command, &Dispatch::take_by, &Dispatch::start_by};
template <>
constexpr std::tuple kFields<Enrolment>{&Enrolment::version,     &Enrolment::node,
                                        &Enrolment::servers,     &Enrolment::authority,
                                        &Enrolment::certificate, &Enrolment::key};
template <>
constexpr std::tuple kFields<FromNode>{
    &FromNode::clock,  &FromNode::report,  &FromNode::taken,       &FromNode::receipts,
    &FromNode::result, &FromNode::leaving, &FromNode::introduction};
template <>
constexpr std::tuple kFields<FromServer>{
    &FromServer::welcome,   &FromServer::dispatch,    &FromServer::query,   &FromServer::stored,
    &FromServer::inquiries, &FromServer::certificate, &FromServer::farewell};
template <>
constexpr std::tuple kFields<Terms>{&Terms::key,          &Terms::revoked_at, &Terms::drain,
                                    &Terms::declared,     &Terms::removed,    &Terms::revoked_in,
                                    &Terms::refused_hosts};
template <>
constexpr std::tuple kFields<Presence>{
    &Presence::session, &Presence::replica,  &Presence::connected,    &Presence::why_down,
    &Presence::since,   &Presence::address,  &Presence::reported_at,  &Presence::brief,
    &Presence::host,    &Presence::host_key, &Presence::original_gpus};
template <>
constexpr std::tuple kFields<Letter>{&Letter::sender,  &Letter::ticket, &Letter::node,
                                     &Letter::command, &Letter::query,  &Letter::receipt,
                                     &Letter::result,  &Letter::age};
template <>
constexpr std::tuple kFields<Answers>{&Answers::receipts, &Answers::nodes, &Answers::tokens,
                                      &Answers::secret, &Answers::enrolment};

}  // namespace tables

template <typename Message>
std::string ToBytes(const Message& message) {
  return tables::Writer().Finish(message);
}

template <typename Message>
std::optional<Message> FromBytes(std::string_view bytes) {
  Message message{};
  return tables::Reader(bytes).Root(message) ? std::optional(std::move(message)) : std::nullopt;
}

#define GPUWARD_MESSAGE(Message)                \
  template std::string ToBytes(const Message&); \
  template std::optional<Message> FromBytes(std::string_view)

GPUWARD_MESSAGE(Step);
GPUWARD_MESSAGE(StepResult);
GPUWARD_MESSAGE(Receipt);
GPUWARD_MESSAGE(Token);
GPUWARD_MESSAGE(Enrolment);
GPUWARD_MESSAGE(FromNode);
GPUWARD_MESSAGE(FromServer);
GPUWARD_MESSAGE(Terms);
GPUWARD_MESSAGE(Presence);
GPUWARD_MESSAGE(Letter);
GPUWARD_MESSAGE(Answers);

}  // namespace gpuward::snapshot
