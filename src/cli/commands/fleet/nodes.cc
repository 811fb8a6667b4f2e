#include <algorithm>
#include <map>

#include "api/commands.h"
#include "api/fleet_shapes.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/source/fleet/fan_out.h"
#include "batch/torque/nodes_file.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"

namespace gpuward::cli::fleet {
namespace {

// Within the server's limits on a request.
constexpr std::size_t kLongestListAtOnce = 2000;

Tint TintOf(NodeState state) {
  if (state == NodeState::kUp) return Tint::kGreen;
  return state == NodeState::kDown ? Tint::kRed : Tint::kYellow;
}

std::vector<Cell> RowOf(const NodeView& node) {
  std::vector<std::string> notes{node.reason, node.trouble};
  if (!node.IsConnected() && node.since) notes.front() += ", since " + FormatLocalTime(*node.since);
  if (!node.refused_hosts.empty()) notes.emplace_back("another host has its enrolment");
  std::erase(notes, "");
  const bool also_drained = node.drained && node.state != NodeState::kDrained;
  return {
      {node.name},
      {fmt::format("{}{}", Word(node.state), also_drained ? ", drained" : ""), TintOf(node.state)},
      {std::string(node.health ? Word(*node.health) : "-"),
       node.health ? cli::TintOf(*node.health) : Tint::kNone},
      {node.missing > 0 ? fmt::format("{}/{}", node.gpus - node.missing, node.gpus)
                        : std::to_string(node.gpus),
       node.missing > 0 ? Tint::kRed : Tint::kNone},
      {node.IsConnected() ? std::to_string(node.free) : "-"},
      {ShortName(node.model) +
       (node.other_models > 0 ? fmt::format(", {} others", node.other_models) : "")},
      {node.utilization.transform(ShowRatio).value_or("-")},
      {node.power_watts ? Show(*node.power_watts, Metric::kPower) : "-"},
      {Join(notes, "; ")}};
}

/// Below the table, where a narrow terminal cuts neither host's name.
std::string ShowRefusedHosts(const std::vector<NodeView>& nodes, const Terminal& terminal) {
  std::string text;
  for (const NodeView& node : nodes) {
    for (const RefusedHost& refused : node.refused_hosts) {
      text += terminal.Wrap(
          fmt::format(
              "{} is {}. Refused: {}, which has the same enrolment; run `gpuward join` there.",
              node.name, DisplayName(HostIdentity{node.host_name, node.address}),
              DisplayName(refused.host)),
          Tint::kYellow);
    }
  }
  return text;
}

std::string ShowNodes(const std::vector<NodeView>& nodes) {
  const Terminal terminal = Terminal::OfStdout();
  Table table({{"NODE"},
               {"STATE"},
               {"HEALTH"},
               {"GPUS", true},
               {"FREE", true},
               {"MODEL", false, 1, 10},
               {"UTIL", true, 2},
               {"POWER", true, 3},
               {"NOTE", false, 0, 24, true}});
  std::map<NodeState, int> states;
  int gpus = 0;
  int free = 0;
  for (const NodeView& node : nodes) {
    table.Add(RowOf(node));
    ++states[node.state];
    gpus += node.gpus;
    free += node.free;
  }
  std::vector<std::string> counts;
  counts.reserve(states.size());
  for (const auto& [state, count] : states)
    counts.push_back(fmt::format("{} {}", count, Word(state)));
  const bool simulated =
      std::ranges::any_of(nodes, [](const NodeView& node) { return node.summary.simulated; });
  if (nodes.empty()) return "None.\n";
  return terminal.Wrap(fmt::format("{} node{}: {}  {} GPUs, {} free{}", nodes.size(),
                                   nodes.size() == 1 ? "" : "s", Join(counts, ", "), gpus, free,
                                   simulated ? "  SIMULATED" : ""),
                       Tint::kBold) +
         table.Render(terminal) + ShowRefusedHosts(nodes, terminal);
}

Result<std::vector<std::string>> HostsOf(const FleetCall& call) {
  std::vector<std::string> lists = call.invocation.nodes;
  if (call.given.contains("hosts")) lists.push_back(call.given.at("hosts"));
  if (lists.empty())
    return BadInput("no node is named",
                    fmt::format("write it like `gpuward {} gpu[01-16]`", call.command));
  return lists;
}

Result<std::vector<Declaration>> DeclarationsOf(FleetClient& client, const FleetCall& call) {
  if (call.given.contains("file")) return ReadNodesFile(call.given.at("file"));
  const auto gpus = ParseInteger(call.given.contains("gpus") ? call.given.at("gpus") : "");
  if (gpus < 0 || gpus > INT32_MAX)
    return BadInput("say how many GPUs with --gpus, or name a TORQUE nodes file with --file");
  std::vector<Declaration> all;
  for (std::string& name : TRY(NodesIn(client, TRY(HostsOf(call)))))
    all.push_back({std::move(name), static_cast<int>(*gpus)});
  return all;
}

}  // namespace

Result<ExitStatus> Nodes(FleetClient& client, const FleetCall& call) {
  api::Parameters parameters(call.given.begin(), call.given.end());
  if (!call.invocation.nodes.empty())
    parameters.emplace_back("node", Join(call.invocation.nodes, ","));
  if (call.invocation.json) parameters.emplace_back("gpus", "true");
  const std::vector<NodeView> nodes = TRY(client.Ask("GET", api::kNodesRoute, parameters)).nodes;
  return Print(call.invocation.json ? api::NodesJson(nodes, true) : ShowNodes(nodes));
}

Result<ExitStatus> Declare(FleetClient& client, const FleetCall& call) {
  std::map<api::Parameters, std::vector<std::string>> alike;
  for (const Declaration& one : TRY(DeclarationsOf(client, call))) {
    api::Parameters terms{{"gpus", std::to_string(one.gpus)},
                          {"processors", std::to_string(one.processors)}};
    if (!one.properties.empty()) terms.emplace_back("properties", Join(one.properties, ","));
    std::vector<std::string>& lists = alike[terms];
    if (lists.empty() || lists.back().size() > kLongestListAtOnce) lists.emplace_back();
    lists.back() += (lists.back().empty() ? "" : ",") + one.node;
  }
  std::vector<NodeView> nodes;
  for (const auto& [terms, lists] : alike) {
    for (const std::string& list : lists) {
      api::Parameters parameters = terms;
      parameters.emplace_back("node", list);
      std::ranges::move(TRY(client.Ask("POST", api::kDeclareRoute, parameters)).nodes,
                        std::back_inserter(nodes));
    }
  }
  std::ranges::sort(nodes, {}, &NodeView::name);
  return Print(call.invocation.json ? api::NodesJson(nodes, false) : ShowNodes(nodes));
}

Result<ExitStatus> Decide(FleetClient& client, const FleetCall& call) {
  const std::string verb = call.command.substr(call.command.find(' ') + 1);
  const bool removes = verb == "remove";
  api::Parameters parameters;
  if (call.given.contains("reason")) parameters.emplace_back("reason", call.given.at("reason"));
  const std::vector<std::string> names = TRY(NodesIn(client, TRY(HostsOf(call))));
  std::vector<NodeView> nodes(names.size());
  const std::vector<Part> parts =
      FanOut(client, names, false, [&](FleetClient& own, std::size_t i) -> Result<Part> {
        const auto answers = api::DecodeApiReply(TRY(own.Call(
            removes ? "DELETE" : "POST", api::RouteOf(names[i], removes ? "" : verb), parameters)));
        if (!answers) return Failure(answers.error());
        nodes[i] = answers->nodes.empty()
                       ? NodeView{.name = names[i], .reason = "it has been removed"}
                       : answers->nodes.front();
        return Part{nodes[i].name, {}, api::NodeJson(nodes[i])};
      });
  std::erase_if(nodes, [](const NodeView& node) { return node.name.empty(); });
  std::string text;
  if (!nodes.empty())
    text = removes ? fmt::format("Removed {} node{}.\n", nodes.size(), nodes.size() == 1 ? "" : "s")
                   : ShowNodes(nodes);
  return Report(parts, call.invocation.json, text);
}

}  // namespace gpuward::cli::fleet
