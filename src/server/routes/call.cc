#include "server/routes/call.h"

#include "base/system/random.h"
#include "base/text/strings.h"

namespace gpuward::server {

RouteResult<std::shared_ptr<const NodeEntry>> Call::TheNode() const {
  std::shared_ptr<const NodeEntry> entry = services.registry.Find(name);
  if (!entry)
    return Refusal(404, Word(ErrorCode::kUnknownNode), "there is no node " + Quoted(name));
  return entry;
}

RouteResult<std::optional<HostList>> Call::Hosts() const {
  const std::optional<std::string> text = arguments.Text("node");
  if (!text || text == "all") return std::nullopt;
  auto hosts = HostList::Parse(*text);
  if (!hosts) return Refusal(400, "bad_host_list", "node: " + hosts.error().message);
  return *std::move(hosts);
}

NodeView Call::View(const NodeEntry& entry, bool with_gpus) const {
  return ViewOf(entry, services.registry.TheLiveness(), std::chrono::system_clock::now(),
                with_gpus);
}

Receipt Call::Deed(std::string node, Action action, std::string value) const {
  return {std::move(node),
          {.id = RandomHex(8),
           .time = std::chrono::system_clock::now(),
           .who = "token:" + token.name,
           .from = address,
           .instructions = {{action, std::move(value)}}},
          Outcome::kDone};
}

net::Response ResponseFor(const Error& error) {
  const bool theirs = error.exit_status == ExitStatus::kBadInput;
  return api::Problem(theirs ? 400 : 503, theirs ? "bad_parameter" : "database_unavailable",
                      OneLine(error));
}

Result<> CheckConnected(const NodeView& node) {
  if (node.IsConnected()) return {};
  if (node.state == NodeState::kDown)
    return Fail(ErrorCode::kNodeDown, fmt::format("{} is down: {}", node.name, node.reason));
  return Fail(ErrorCode::kNodeStateUnknown,
              fmt::format("the state of {} is unknown: {}", node.name, node.reason));
}

}  // namespace gpuward::server
