#include "agent/routes/call.h"

#include <algorithm>

#include "api/shapes.h"
#include "base/text/strings.h"

namespace gpuward::agent {

RouteResult<Call> Call::Parse(const net::Request& request, const RouteContext& context,
                              std::string_view allowed) {
  return Call{TRY(Arguments::Parse(request, allowed)), request, context,
              Viewer(request, context.privacy)};
}

RouteResult<std::vector<Selector>> Call::Selectors() const {
  return SelectorsAmong(context.node.gpus);
}

RouteResult<std::vector<Selector>> Call::SelectorsAmong(std::span<const Gpu> gpus) const {
  const std::optional<std::string> text = Text("gpu");
  const auto selectors = ParseSelectors(text.value_or("all"));
  if (!selectors) return Refusal(400, "bad_selector", selectors.error().message);
  const auto matched = CheckEachMatches(*selectors, gpus);
  if (text && !matched) return Refusal(404, "unknown_gpu", matched.error().message);
  return *selectors;
}

RouteResult<PastGpus> Call::SelectorsOfPast() const {
  std::vector<Gpu> absent = context.recorder.TheMonitor().AbsentGpus(context.node);
  std::vector<Gpu> all = context.node.gpus;
  all.insert(all.end(), absent.begin(), absent.end());
  std::vector<Selector> selectors = TRY(SelectorsAmong(all));
  std::erase_if(absent, [&](const Gpu& gpu) {
    return std::ranges::none_of(selectors, [&](const Selector& selector) {
      // A card that has no name is known by its UUID alone, so its vendor is not known.
      return Matches(selector, gpu) && !(selector.vendor && gpu.identity.name.empty());
    });
  });
  return PastGpus{std::move(selectors), std::move(absent)};
}

RouteResult<std::vector<std::string>> Call::NamedGpus() const {
  std::vector<std::string> uuids;
  if (!Text("gpu")) return uuids;
  const PastGpus past = TRY(SelectorsOfPast());
  for (const Gpu& gpu : Narrow(context.node.gpus, past.selectors))
    uuids.push_back(gpu.identity.uuid);
  for (const Gpu& gpu : past.absent) uuids.push_back(gpu.identity.uuid);
  if (uuids.empty()) return Refusal(404, "unknown_gpu", "no GPU matches " + Quoted(*Text("gpu")));
  return uuids;
}

RouteResult<Node> Call::SelectedNode() const {
  Node node = viewer.Redacted(context.node);
  if (Text("gpu")) node.gpus = Narrow(std::move(node.gpus), TRY(Selectors()));
  return node;
}

RouteResult<void> Call::NeedRealAgent(std::string_view what) const {
  if (context.node.source == Source::kAgent) return {};
  return Refusal(
      409, "needs_agent",
      fmt::format("{} a running agent; start one with `gpuward agent --background`", what));
}

RouteResult<> Call::FromStore(std::function<net::Response(HistoryStore&)> work) const {
  StoreWorker& store_worker = context.recorder.TheArchive();
  if (store_worker.IsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  return net::Response{
      .later = [&store_worker, work = std::move(work)](std::shared_ptr<net::Exchange> exchange) {
        ReplyFromStore(store_worker, std::move(exchange), work);
      }};
}

net::Response UnreadableStore(std::string_view what, std::string_view why) {
  return api::Problem(503, "store_unreadable",
                      fmt::format("the stored {} cannot be read: {}", what, why));
}

void ReplyFromStore(StoreWorker& store_worker, std::shared_ptr<net::Exchange> exchange,
                    std::function<net::Response(HistoryStore&)> work) {
  const auto response = std::make_shared<net::Response>();
  store_worker.Post(
      [response, work = std::move(work)](HistoryStore& history_store) {
        history_store.TakeReadError();  // It would be of an earlier request.
        *response = work(history_store);
      },
      [response, exchange = std::move(exchange)] { exchange->Reply(*response); });
}

}  // namespace gpuward::agent
