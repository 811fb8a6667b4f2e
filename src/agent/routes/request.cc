#include "agent/routes/request.h"

#include <algorithm>

#include "api/response.h"
#include "base/text/strings.h"

namespace gpuward::agent {

Result<PastGpus> AgentRequest::SelectPastGpus() const {
  std::vector<Gpu> absent = context.node_records.Monitor().AbsentGpus(context.node);
  std::vector<Gpu> all = context.node.gpus;
  all.insert(all.end(), absent.begin(), absent.end());
  std::vector<Selector> selectors = TRY(parameters.Selectors(all));
  std::erase_if(absent, [&](const Gpu& gpu) {
    return std::ranges::none_of(selectors, [&](const Selector& selector) {
      // A card that has no name is known by its UUID alone, so its vendor is not known.
      return Matches(selector, gpu) && !(selector.vendor && gpu.identity.name.empty());
    });
  });
  return PastGpus{std::move(selectors), std::move(absent)};
}

Result<std::vector<std::string>> AgentRequest::SelectedUuids() const {
  std::vector<std::string> uuids;
  const std::optional<std::string> text = parameters.Text("gpu");
  if (!text) return uuids;
  const PastGpus past = TRY(SelectPastGpus());
  for (const Gpu& gpu : SelectGpus(context.node.gpus, past.selectors))
    uuids.push_back(gpu.identity.uuid);
  for (const Gpu& gpu : past.absent) uuids.push_back(gpu.identity.uuid);
  if (uuids.empty()) return Fail(ErrorCode::kUnknownGpu, "no GPU matches " + Quoted(*text));
  return uuids;
}

Result<Node> AgentRequest::SelectedNode() const {
  Node node = access.Redacted(context.node);
  if (parameters.Text("gpu"))
    node.gpus = SelectGpus(std::move(node.gpus), TRY(parameters.Selectors(context.node.gpus)));
  return node;
}

Result<> AgentRequest::RequirePrivilegedCaller() const {
  if (access.IsPrivileged()) return {};
  return Fail(ErrorCode::kNotPermitted, "this is another user's agent",
              "only root and the agent's own user may make this request");
}

Result<> AgentRequest::RequireKnownCaller(std::string_view records) const {
  if (access.SeesAll() || access.Uid()) return {};
  return Fail(
      ErrorCode::kNotPermitted,
      fmt::format("this caller may not see {}, because the records name their users", records),
      "ask on the agent's Unix socket");
}

Result<> AgentRequest::RequirePermanentAgent(std::string_view message_start) const {
  if (context.node.source == SnapshotOrigin::kAgent) return {};
  return Fail(ErrorCode::kNeedsAgent, fmt::format("{} a running agent", message_start),
              "start one with `gpuward agent --background`");
}

Result<net::HttpResponse> AgentRequest::RespondFromStore(
    std::function<net::HttpResponse(HistoryStore&)> work) const {
  StoreWorker& store_worker = context.node_records.Store();
  if (store_worker.IsBusy()) return DiskIsBusy();
  return net::HttpResponse{.deferred = [&store_worker, work = std::move(work)](
                                           std::shared_ptr<net::Responder> responder) {
    ReplyFromStore(store_worker, std::move(responder), work);
  }};
}

Failure DiskIsBusy() {
  return Fail(ErrorCode::kBusy, "too many requests are waiting for the disk", "try again");
}

net::HttpResponse UnreadableStore(std::string_view record_kind, std::string_view cause) {
  return api::ProblemResponse(
      {ErrorCode::kStoreUnreadable,
       fmt::format("the stored {} cannot be read: {}", record_kind, cause)});
}

void ReplyFromStore(StoreWorker& store_worker, std::shared_ptr<net::Responder> responder,
                    std::function<net::HttpResponse(HistoryStore&)> work) {
  const auto response = std::make_shared<net::HttpResponse>();
  store_worker.Post(
      [response, work = std::move(work)](HistoryStore& history_store) {
        history_store.TakeReadError();  // Drops an error that an earlier request left behind.
        *response = work(history_store);
      },
      [response, responder = std::move(responder)] { responder->Reply(*response); });
}

}  // namespace gpuward::agent
