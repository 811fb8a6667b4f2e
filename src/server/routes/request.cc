#include "server/routes/request.h"

#include "base/system/random.h"
#include "base/text/strings.h"
#include "control/event_text.h"
#include "control/node_text.h"
#include "model/holders.h"

namespace gpuward::server {

Result<std::shared_ptr<const NodeEntry>> ServerRequest::NodeInPath() const {
  std::shared_ptr<const NodeEntry> entry = services.registry.Find(path_value);
  if (!entry) return Fail(ErrorCode::kUnknownNode, "there is no node " + Quoted(path_value));
  return entry;
}

Result<std::optional<HostList>> ServerRequest::Hosts() const {
  const std::optional<std::string> text = parameters.Text("node");
  if (!text || text == "all") return std::nullopt;
  auto hosts = HostList::Parse(*text);
  if (!hosts) return Fail(ErrorCode::kBadHostList, "node: " + hosts.error().message);
  return *std::move(hosts);
}

NodeView ServerRequest::View(const NodeEntry& entry, bool with_gpus) const {
  NodeView view = BuildNodeView(entry, services.registry.Replicas(),
                                std::chrono::system_clock::now(), with_gpus);
  view.duplicate_uuids = services.registry.DuplicateUuidsOf(entry);
  if (!SeesUserNames()) RemoveUserNames(view.summary);
  return view;
}

Receipt ServerRequest::AuditRecord(std::string node, Action action, std::string value) const {
  return {std::move(node),
          {.id = RandomHex(8),
           .time = std::chrono::system_clock::now(),
           .who = "token:" + token.name,
           .from = address,
           .instructions = {{action, std::move(value)}}},
          Outcome::kDone};
}

void AsyncResponse::promise_type::return_value(Result<net::HttpResponse> result) const {
  if (!result && result.error().code == ErrorCode::kFailed)
    result.error().code = ErrorCode::kDatabaseUnavailable;
  request->exchange->Reply(api::ResponseOrProblem(std::move(result)));
}

Event WithoutDetails(Event event) {
  event.process.reset();
  event.detail = AnonymousDetailOf(event);
  return event;
}

Result<> CheckConnected(const NodeView& node) {
  if (node.IsConnected()) return {};
  const std::string advice(ReconnectAdviceFor(node));
  if (node.state == NodeState::kDown)
    return Fail(ErrorCode::kNodeDown, fmt::format("{} is down: {}", node.name, node.reason),
                advice);
  return Fail(ErrorCode::kNodeStateUnknown,
              fmt::format("the state of {} is unknown: {}", node.name, node.reason), advice);
}

}  // namespace gpuward::server
