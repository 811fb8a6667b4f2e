// What is asked of one node at that moment. Its answer is decoded and written anew, so that it
// cannot pass for another's.

#include "api/health_shapes.h"
#include "model/selector.h"
#include "server/routes/handlers.h"
#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::server::routes {
namespace {

RouteResult<std::shared_ptr<const NodeEntry>> ConnectedNode(const Call& call) {
  std::shared_ptr<const NodeEntry> entry = TRY(call.TheNode());
  if (const Result<> connected = CheckConnected(call.View(*entry)); !connected)
    return Refusal(409, Word(connected.error().code), connected.error().message);
  return entry;
}

RouteResult<std::string> BodyOf(wire::NodeQueryResult result) {
  if (result.status == 200) return std::move(result.body);
  const Error error = api::FromProblem({result.status, result.body.substr(0, 4096)});
  const bool about_request = result.status == 400 || result.status == 404 || result.status == 504;
  return Refusal(about_request ? result.status : 502, Word(error.code), error.message);
}

RouteResult<Node> NodeIn(const Call& call, const NodeEntry& entry, wire::NodeQueryResult result) {
  auto node = wire::Decode(TRY(BodyOf(std::move(result))));
  if (!node) return Refusal(502, "bad_answer", node.error());
  node->name = entry.name;
  node->agent = {.version = node->agent.version,
                 .store_error = node->agent.store_error,
                 .kernel_log_error = node->agent.kernel_log_error};
  NarrowProcesses(*node, std::nullopt);
  MoveToClock(*node, SinceBoot());
  for (int number = static_cast<int>(node->gpus.size());
       entry.spec.declared && number < entry.spec.declared->gpus; ++number) {
    Gpu& gpu = node->gpus.emplace_back(Gpu{.identity = {fmt::format("declared-{}", number)},
                                           .sample = {.readings = Readings(Missing::kError)}});
    AddReason(gpu, {"never_reported", "it is declared, but the node has never reported it",
                    "look for it on the node, or correct the count with `gpuward nodes declare`",
                    entry.status.since, Health::kLost});
  }
  if (const std::optional<std::string> text = call.arguments.Text("gpu")) {
    const auto selectors = ParseSelectors(*text);
    if (!selectors) return Refusal(400, "bad_selector", selectors.error().message);
    if (const auto matched = CheckEachMatches(*selectors, node->gpus); !matched)
      return Refusal(404, "unknown_gpu", matched.error().message);
    node->gpus = Narrow(std::move(node->gpus), *selectors);
  }
  return *std::move(node);
}

Answering WithSnapshot(const Call& call, std::string (*json)(const Node&)) {
  const auto entry = co_await OrRefuse(ConnectedNode(call));
  wire::NodeQueryResult result =
      co_await call.services.relay.Ask(*entry, {.route = std::string(api::kSnapshotRoute)});
  const Node node = co_await OrRefuse(NodeIn(call, *entry, std::move(result)));
  co_return call.encoded ? api::EncodedResponse(wire::Encode(node)) : api::JsonResponse(json(node));
}

}  // namespace

Answering Gpus(const Call& call) {
  return WithSnapshot(call, [](const Node& node) { return api::GpusJson(node, node.taken_at); });
}

Answering NodeHealth(const Call& call) { return WithSnapshot(call, api::HealthJson); }

Answering Topology(const Call& call) { return WithSnapshot(call, api::TopologyJson); }

Answering Events(const Call& call) {
  const auto entry = co_await OrRefuse(ConnectedNode(call));
  api::Parameters parameters;
  for (const std::string_view name : {"gpu", "since", "until", "after", "limit"}) {
    if (std::optional<std::string> text = call.arguments.Text(name))
      parameters.emplace_back(name, *std::move(text));
  }
  wire::NodeQueryResult result = co_await call.services.relay.Ask(
      *entry, {.route = std::string(api::kEventsRoute), .parameters = api::QueryOf(parameters)});
  const auto records =
      wire::DecodeRecord<wire::UsageReply>(co_await OrRefuse(BodyOf(std::move(result))));
  if (!records) co_return Refusal(502, "bad_answer", "the node's answer is damaged");
  if (call.encoded)
    co_return api::EncodedResponse(
        wire::Encode(wire::UsageReply{.events = records->events, .warning = records->warning}));
  const Node heading{.name = entry->name,
                     .simulation = entry->status.summary.simulated ? "simulated" : "",
                     .time = std::chrono::system_clock::now()};
  co_return api::JsonResponse(api::EventsJson(heading, records->events, records->warning));
}

}  // namespace gpuward::server::routes
