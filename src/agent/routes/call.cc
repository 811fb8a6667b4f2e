#include "agent/routes/call.h"

#include <unistd.h>

#include <algorithm>

#include "api/client.h"
#include "api/shapes.h"

namespace gpuward::agent {

void Viewer::Redact(Event& event) const {
  if (Sees(event.process ? event.process->uid : std::nullopt)) return;
  event.process.reset();
  if (event.kind == EventKind::kXid || !uid) event.detail.clear();
}

void Viewer::Redact(Summary& summary) const {
  for (Event& fault : summary.faults) Redact(fault);
}

net::Response Viewer::Present(const snapshot::Records& records,
                              const std::function<std::string()>& json) const {
  return takes_records ? api::EncodedResponse(snapshot::Encode(records))
                       : api::JsonResponse(json());
}

Outcome<Call> Call::Parse(const net::Request& request, const RouteContext& context,
                          std::string_view allowed) {
  const net::Peer& peer = request.peer;
  const bool privileged = peer.uid == 0U || peer.uid == geteuid();
  const bool open = peer.local && context.config.policy.privacy == config::Privacy::kAll;
  const bool encoded = (peer.uid || peer.is_server) && request.accept == api::kRecordsType;
  return Call{TRY(Arguments::Parse(request, allowed)),
              request,
              context,
              {peer.uid, privileged, privileged || open, encoded}};
}

Outcome<std::vector<Selector>> Call::Selectors() const {
  const std::optional<std::string> text = Text("gpu");
  const auto selectors = ParseSelectors(text.value_or("all"));
  if (!selectors) return Refusal(400, "bad_selector", selectors.error());
  const auto matched = CheckEachMatches(*selectors, context.node.gpus);
  if (text && !matched) return Refusal(404, "unknown_gpu", matched.error());
  return *selectors;
}

Outcome<std::vector<std::string>> Call::NamedGpus() const {
  std::vector<std::string> uuids;
  if (!Text("gpu")) return uuids;
  const Node node = TRY(SelectedNode());
  for (const Gpu& gpu : node.gpus) uuids.push_back(gpu.identity.uuid);
  return uuids;
}

Outcome<Node> Call::SelectedNode() const {
  Node node = context.node;
  if (!viewer.sees_all) NarrowProcesses(node, viewer.uid);
  if (Text("gpu")) node.gpus = Narrow(std::move(node.gpus), TRY(Selectors()));
  return node;
}

Outcome<void> Call::NeedRealAgent(std::string_view what) const {
  if (context.node.source == Source::kAgent) return {};
  return Refusal(
      409, "needs_agent",
      fmt::format("{} a running agent; start one with `gpuward agent --background`", what));
}

Outcome<> Call::FromArchive(std::function<net::Response(Ledger&)> work) const {
  Archive& archive = context.recorder.TheArchive();
  if (archive.IsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  return net::Response{
      .later = [&archive, work = std::move(work)](std::shared_ptr<net::Exchange> exchange) {
        ReplyFromArchive(archive, std::move(exchange), work);
      }};
}

void ReplyFromArchive(Archive& archive, std::shared_ptr<net::Exchange> exchange,
                      std::function<net::Response(Ledger&)> work) {
  const auto response = std::make_shared<net::Response>();
  archive.Post([response, work = std::move(work)](Ledger& ledger) { *response = work(ledger); },
               [response, exchange = std::move(exchange)] { exchange->Reply(*response); });
}

}  // namespace gpuward::agent
