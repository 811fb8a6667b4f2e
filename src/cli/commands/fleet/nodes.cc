#include <algorithm>
#include <map>

#include "api/commands.h"
#include "api/fleet_documents.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "batch/torque/nodes_file.h"
#include "cli/commands/fleet/commands.h"
#include "cli/commands/fleet/drain_progress.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "cli/source/fleet/fan_out.h"
#include "control/node_text.h"
#include "model/host_ranges.h"
#include "model/model_name.h"

namespace gpuward::cli {
namespace {

// This keeps each request within the server's size limits.
constexpr std::size_t kMaxHostListBytes = 2000;

TextStyle StyleOf(NodeState state) {
  if (state == NodeState::kUp) return TextStyle::kGreen;
  return state == NodeState::kDown ? TextStyle::kRed : TextStyle::kYellow;
}

std::vector<TableCell> RowOf(const NodeView& node) {
  std::vector<std::string> notes = NotesOn(node);
  if (!node.IsConnected() && node.since && !notes.empty())
    notes.front() += ", since " + FormatLocalTime(*node.since);
  return {{node.name},
          {StateText(node), StyleOf(node.state)},
          {std::string(node.health ? EnumName(*node.health) : "-"),
           node.health ? cli::StyleOf(*node.health) : TextStyle::kNone},
          {node.missing > 0 ? fmt::format("{}/{}", node.gpus - node.missing, node.gpus)
                            : std::to_string(node.gpus),
           node.missing > 0 ? TextStyle::kRed : TextStyle::kNone},
          {node.IsConnected() ? std::to_string(node.free) : "-"},
          {ShortModelName(node.model) +
           (node.other_models > 0 ? fmt::format(", {} others", node.other_models) : "")},
          {node.utilization.transform(ShowRatio).value_or("-")},
          {node.power_watts ? Show(*node.power_watts, Metric::kPower) : "-"},
          {Join(notes, "; ")}};
}

/// These notes go below the table, where a narrow terminal cannot cut off a host's name.
std::string ShowRefusedHosts(const std::vector<NodeView>& nodes, const Terminal& terminal) {
  std::string text;
  for (const NodeView& node : nodes) {
    for (const RefusedHost& refused : node.refused_hosts) {
      text += terminal.Wrap(
          fmt::format(
              "{} is {}. Refused: {}, which has the same enrolment; run `gpuward join` there.",
              node.name, DisplayName(HostIdentity{node.host_name, node.address}),
              DisplayName(refused.host)),
          TextStyle::kYellow);
    }
  }
  return text;
}

/// Says how to reconnect or resume the nodes. Nodes with the same advice share a line.
std::string ShowAdvice(const std::vector<NodeView>& nodes, const Terminal& terminal) {
  std::map<std::string, std::vector<std::string>> names_by_advice;
  const auto drained =
      std::ranges::count_if(nodes, [](const NodeView& node) { return IsDrained(DrainOf(node)); });
  for (const NodeView& node : nodes) {
    if (!node.IsConnected())
      names_by_advice[std::string(ReconnectAdviceFor(node))].push_back(node.name);
    if (const auto drain = DrainNoticeOf(DrainOf(node), drained == 1 ? node.name : "NODE"))
      names_by_advice[drain->action].push_back(node.name);
  }
  std::string text;
  for (const auto& [advice, names] : names_by_advice)
    text += terminal.Wrap(fmt::format("For {}: {}", FoldHostNames(names), advice), TextStyle::kDim);
  return text;
}

std::string ShowNodes(const std::vector<NodeView>& nodes) {
  const Terminal terminal = Terminal::OfStdout();
  TextTable table({{"NODE"},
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
    counts.push_back(fmt::format("{} {}", count, EnumName(state)));
  const bool simulated =
      std::ranges::any_of(nodes, [](const NodeView& node) { return node.summary.simulated; });
  if (nodes.empty()) return "None.\n";
  return terminal.Wrap(fmt::format("{} node{}: {}  {} GPUs, {} free{}", nodes.size(),
                                   nodes.size() == 1 ? "" : "s", Join(counts, ", "), gpus, free,
                                   simulated ? "  SIMULATED" : ""),
                       TextStyle::kBold) +
         table.Render(terminal) + ShowRefusedHosts(nodes, terminal) + ShowAdvice(nodes, terminal);
}

Result<std::vector<std::string>> HostsOf(const DelegatedCommand& call) {
  std::vector<std::string> lists = call.common.nodes;
  if (call.parameters.contains("hosts")) lists.push_back(call.parameters.at("hosts"));
  if (lists.empty())
    return BadInput("no node is named",
                    fmt::format("write it like `gpuward {} gpu[01-16]`", call.name));
  return lists;
}

Result<std::vector<NodeDeclaration>> DeclarationsOf(api::FleetClient& client,
                                                    const DelegatedCommand& call) {
  if (call.parameters.contains("file")) return batch::ReadNodesFile(call.parameters.at("file"));
  const auto gpus =
      ParseInteger(call.parameters.contains("gpus") ? call.parameters.at("gpus") : "");
  if (gpus < 0 || gpus > INT32_MAX)
    return BadInput("say how many GPUs with --gpus, or name a TORQUE nodes file with --file");
  std::vector<NodeDeclaration> all;
  for (std::string& name : TRY(ResolveHostLists(client, TRY(HostsOf(call)))))
    all.push_back({std::move(name), static_cast<int>(*gpus)});
  return all;
}

/// Brings `nodes` and `results` up to date with what the schedulers did, and returns that as text.
Result<std::string> FollowToSchedulers(api::FleetClient& client, const DelegatedCommand& call,
                                       const std::string& hosts, std::vector<NodeView>& nodes,
                                       std::vector<NodeResult>& results) {
  if (call.parameters.contains("wait")) {
    TRY(AwaitLastJobs(client, hosts, nodes));
  } else {
    AwaitSchedulers(client, hosts, nodes);
  }
  // The results without an error are those of `nodes`, in the same order.
  for (auto node = nodes.begin(); NodeResult & result : results) {
    if (node != nodes.end() && result.node == node->name) result.json = api::NodeJson(*node++);
  }
  return ShowSchedulerOutcomes(nodes);
}

}  // namespace

Result<ExitStatus> ListNodes(api::FleetClient& client, const DelegatedCommand& call) {
  api::QueryParameters parameters(call.parameters.begin(), call.parameters.end());
  if (!call.common.nodes.empty()) parameters.emplace_back("node", Join(call.common.nodes, ","));
  if (call.common.json) parameters.emplace_back("gpus", "true");
  const std::vector<NodeView> nodes = TRY(client.Ask("GET", api::kNodesRoute, parameters)).nodes;
  return Print(call.common.json ? api::NodesJson(nodes, true) : ShowNodes(nodes));
}

Result<ExitStatus> DeclareNodes(api::FleetClient& client, const DelegatedCommand& call) {
  std::map<api::QueryParameters, std::vector<std::string>> lists_by_terms;
  for (const NodeDeclaration& one : TRY(DeclarationsOf(client, call))) {
    api::QueryParameters terms{{"gpus", std::to_string(one.gpus)},
                               {"processors", std::to_string(one.processors)}};
    if (!one.properties.empty()) terms.emplace_back("properties", Join(one.properties, ","));
    std::vector<std::string>& lists = lists_by_terms[terms];
    if (lists.empty() || lists.back().size() > kMaxHostListBytes) lists.emplace_back();
    lists.back() += (lists.back().empty() ? "" : ",") + one.node;
  }
  std::vector<NodeView> nodes;
  for (const auto& [terms, lists] : lists_by_terms) {
    for (const std::string& list : lists) {
      api::QueryParameters parameters = terms;
      parameters.emplace_back("node", list);
      std::ranges::move(TRY(client.Ask("POST", api::kDeclareRoute, parameters)).nodes,
                        std::back_inserter(nodes));
    }
  }
  std::ranges::sort(nodes, {}, &NodeView::name);
  return Print(call.common.json ? api::NodesJson(nodes, false) : ShowNodes(nodes));
}

Result<ExitStatus> ChangeNodeState(api::FleetClient& client, const DelegatedCommand& call) {
  const std::string verb = call.name.substr(call.name.find(' ') + 1);
  const bool removes = verb == "remove";
  api::QueryParameters parameters;
  if (call.parameters.contains("reason"))
    parameters.emplace_back("reason", call.parameters.at("reason"));
  const std::vector<std::string> lists = TRY(HostsOf(call));
  const std::vector<std::string> names = TRY(ResolveHostLists(client, lists));
  std::vector<NodeView> nodes(names.size());
  std::vector<NodeResult> results = FanOut(
      client, names, false,
      [&](api::FleetClient& thread_client, std::size_t i) -> Result<NodeResult> {
        const auto reply = api::DecodeApiReply(
            TRY(thread_client.Call(removes ? "DELETE" : "POST",
                                   api::NodeRoute(names[i], removes ? "" : verb), parameters)));
        if (!reply) return Failure(reply.error());
        nodes[i] = reply->nodes.empty()
                       ? NodeView{.name = names[i], .reason = "it has been removed"}
                       : reply->nodes.front();
        return NodeResult{nodes[i].name, {}, api::NodeJson(nodes[i])};
      });
  std::erase_if(nodes, [](const NodeView& node) { return node.name.empty(); });
  std::string outcomes;
  if (!nodes.empty() && (verb == "drain" || verb == "resume"))
    outcomes = TRY(FollowToSchedulers(client, call, Join(lists, ","), nodes, results));
  std::string text;
  if (!nodes.empty())
    text = removes ? fmt::format("Removed {} node{}.\n", nodes.size(), nodes.size() == 1 ? "" : "s")
                   : ShowNodes(nodes);
  return PrintFleetResults(results, call.common.json, text + outcomes);
}

}  // namespace gpuward::cli
