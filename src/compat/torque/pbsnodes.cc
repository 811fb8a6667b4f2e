// Implements the form of pbsnodes that lists nodes and their GPUs. It changes nothing.

#include <unistd.h>

#include <algorithm>

#include "api/fleet_documents.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/torque/commands.h"
#include "model/host_list.h"

namespace gpuward::compat {
namespace {

std::string StateOf(const NodeView& node) {
  std::vector<std::string_view> states;
  if (node.state == NodeState::kUnknown) states.emplace_back("state-unknown");
  if (!node.IsConnected()) states.emplace_back("down");
  if (node.drained || node.state == NodeState::kDrained) states.emplace_back("offline");
  return states.empty() ? "free" : Join(states, ",");
}

std::vector<std::pair<std::string_view, std::string>> AttributesOf(const NodeView& node) {
  const NodeDeclaration declared = node.declared.value_or(NodeDeclaration());
  std::vector<std::pair<std::string_view, std::string>> attributes{
      {"state", StateOf(node)},
      {"power_state", "Running"},
      {"np", declared.processors > 0 ? std::to_string(declared.processors) : ""},
      {"properties", Printable(Join(declared.properties, ","))},
      {"ntype", "cluster"},
      {"note", Printable(node.state == NodeState::kDrained ? node.reason : "")},
      {"gpus", node.gpus > 0 ? std::to_string(node.gpus) : ""},
      {"gpu_status", GpuStatus(node)}};
  std::erase_if(attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return attributes;
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const std::size_t which = std::string_view("&<>").find(c);
    escaped += which == std::string_view::npos ? std::string_view(&c, 1)
                                               : NameList("&amp;", "&lt;", "&gt;")[which];
  }
  return escaped;
}

std::string Listing(const std::vector<NodeView>& nodes, bool xml) {
  std::string text;
  for (const NodeView& node : nodes) {
    text += xml ? fmt::format("<Node><name>{}</name>", node.name) : node.name + '\n';
    for (const auto& [name, value] : AttributesOf(node))
      text += xml ? fmt::format("<{0}>{1}</{0}>", name, Escaped(value))
                  : fmt::format("     {} = {}\n", name, value);
    text += xml ? "</Node>" : "\n";
  }
  return xml ? "<Data>" + text + "</Data>\n" : text;
}

/// `word` is a node's name or ":property".
bool MatchesNode(const NodeView& node, const std::string& word) {
  if (!word.starts_with(':'))
    return node.name == Lower(word) || ShortHostName(node.name) == Lower(word);
  return word == ":ALL" ||
         (node.declared && std::ranges::count(node.declared->properties, word.substr(1)) > 0);
}

/// An error's `exit_status` is the status that pbsnodes exits with.
Result<std::vector<NodeView>> FetchNodes(const std::string& server,
                                         const std::vector<std::string>& words) {
  api::QueryParameters parameters{{"gpus", "true"}};
  if (words.size() == 1 && IsNodeName(Lower(words[0]))) parameters.emplace_back("node", words[0]);
  Result<api::FleetClient> client = ConnectToFleet(server);
  const auto answers =
      client ? client->Ask("GET", api::kNodesRoute, parameters) : Failure(client.error());
  if (!answers)
    return Fail(fmt::format("cannot connect to server {}, error={} ({})",
                            server.empty() ? "gpuward" : server, answers.error().system_code,
                            MessageWithHint(answers.error())));
  if (words.empty())
    return answers->nodes.empty() ? BadInput("No nodes found")
                                  : Result<std::vector<NodeView>>(answers->nodes);
  std::vector<NodeView> nodes;
  for (const std::string& word : words) {
    const std::size_t before = nodes.size();
    std::ranges::copy_if(answers->nodes, std::back_inserter(nodes),
                         [&](const NodeView& node) { return MatchesNode(node, word); });
    if (nodes.size() == before) return Fail("Unknown node  MSG=cannot locate specified node");
  }
  return nodes;
}

}  // namespace

int PbsNodes(const NodesRequest& request) {
  const auto nodes = FetchNodes(request.server, request.nodes);
  if (nodes) return WriteAll(STDOUT_FILENO, Listing(*nodes, request.xml)) ? 0 : 1;
  if (!request.quiet) fmt::print(stderr, "pbsnodes: {}\n", Printable(nodes.error().message));
  return static_cast<int>(nodes.error().exit_status);
}

}  // namespace gpuward::compat
