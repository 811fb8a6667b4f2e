#include "agent/routes/caller_access.h"

#include <unistd.h>

#include "api/response.h"
#include "config/privacy.h"
#include "control/drain_reason.h"
#include "control/event_text.h"
#include "model/process_list.h"

namespace gpuward::agent {

CallerAccess::CallerAccess(const net::HttpRequest& request, config::Privacy privacy)
    : uid_(request.peer.uid),
      is_local_(request.peer.local),
      sees_others_(request.peer.local && privacy == config::Privacy::kAll),
      accepts_records_((uid_ || request.peer.is_fleet_server) &&
                       request.accept == api::kRecordsType),
      is_fleet_server_(request.peer.is_fleet_server) {}

CallerAccess CallerAccess::OnBehalfOf(std::uint32_t uid) const {
  CallerAccess other = *this;
  if (IsPrivileged()) other.uid_ = uid;
  return other;
}

bool CallerAccess::IsPrivileged() const { return uid_ == 0U || uid_ == geteuid(); }

Node CallerAccess::Redacted(Node node) const {
  if (!SeesAll()) KeepProcessesOfUser(node, uid_);
  if (!is_local_ && !is_fleet_server_) RemoveReasons(node.drain);
  return node;
}

Event CallerAccess::Redacted(Event event) const {
  if (event.job_uid && !Sees(event.job_uid)) event.job_id.clear();
  const std::optional<std::uint32_t> owner = event.process ? event.process->uid : std::nullopt;
  if (Sees(owner)) return event;
  event.process_withheld = uid_ && owner;
  event.process.reset();
  const bool quotes_kernel = event.kind == EventKind::kXid || event.kind == EventKind::kKernel;
  if (quotes_kernel || !uid_) event.detail = AnonymousDetailOf(event);
  return event;
}

Result<Node> CallerAccess::ProcessesForFleet(Node node, const config::Config& config,
                                             config::Privacy privacy) const {
  if (!is_fleet_server_)
    return Fail(ErrorCode::kNotPermitted, "only the fleet's server may make this request");
  const std::optional<bool> sends = config.policy.send_processes;
  if (!sends.value_or(privacy == config::Privacy::kAll)) {
    return Fail(ErrorCode::kNotPermitted, "the node does not send its processes",
                "put `fleet: {send_processes: true}` in its config, or use `gpuward list --node` "
                "to see who holds its GPUs");
  }
  KeepForProcessList(
      node, {.users = config::SendsUserNames(config, privacy), .names = sends.has_value()});
  return node;
}

net::HttpResponse CallerAccess::UsageResponse(wire::UsageReply records,
                                              const WriteJson& json) const {
  const auto redact = [&](std::vector<Event>& events) {
    for (Event& event : events) event = Redacted(std::move(event));
  };
  std::erase_if(records.jobs, [&](const Job& job) { return !Sees(job.uid); });
  for (Job& job : records.jobs) redact(job.summary.faults);
  redact(records.summary.faults);
  redact(records.events);
  return accepts_records_ ? api::EncodedResponse(wire::Encode(records))
                          : api::JsonResponse(json(records));
}

}  // namespace gpuward::agent
