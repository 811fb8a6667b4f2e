#include "server/routes/call.h"

#include "base/random.h"
#include "base/text.h"

namespace gpuward::server {

Outcome<std::shared_ptr<const Member>> Call::TheNode() const {
  std::shared_ptr<const Member> member = services.roster.Find(name);
  if (!member) return Refusal(404, Word(Denial::kUnknownNode), "there is no node " + Quoted(name));
  return member;
}

Outcome<std::optional<HostList>> Call::Hosts() const {
  const std::optional<std::string> text = arguments.Text("node");
  if (!text || text == "all") return std::nullopt;
  auto hosts = HostList::Parse(*text);
  if (!hosts) return Refusal(400, "bad_host_list", "node: " + hosts.error());
  return *std::move(hosts);
}

NodeView Call::View(const Member& member, bool with_gpus) const {
  return ViewOf(member, services.roster.TheLiveness(), std::chrono::system_clock::now(), with_gpus);
}

Receipt Call::Deed(std::string node, Action action, std::string value) const {
  return {std::move(node),
          {.id = RandomHex(8),
           .time = std::chrono::system_clock::now(),
           .who = "token:" + token.name,
           .from = address,
           .orders = {{action, std::move(value)}}},
          Fate::kDone};
}

net::Response ResponseFor(const Error& error) {
  const bool theirs = error.status == ExitStatus::kBadInput;
  return api::Problem(theirs ? 400 : 503, theirs ? "bad_parameter" : "database_unavailable",
                      OneLine(error));
}

Checked<> CheckConnected(const NodeView& node) {
  if (node.IsConnected()) return {};
  if (node.state == NodeState::kDown)
    return Deny(Denial::kNodeDown, fmt::format("{} is down: {}", node.name, node.reason));
  return Deny(Denial::kNodeStateUnknown,
              fmt::format("the state of {} is unknown: {}", node.name, node.reason));
}

}  // namespace gpuward::server
