#include "agent/routes/handlers.h"
#include "api/health_shapes.h"
#include "api/shapes.h"
#include "base/text.h"

namespace gpuward::agent::routes {
namespace {

using net::Exchange;

constexpr std::int64_t kMostEventsInAnswer = 1000;

Outcome<EventFilter> FilterOf(const Call& call) {
  const auto [from, to] = TRY(call.Span(std::nullopt));
  return EventFilter{
      from, to, TRY(call.Integer("after", 0, INT64_MAX)), TRY(call.NamedGpus()),
      static_cast<std::size_t>(
          TRY(call.Integer("limit", 1, kMostEventsInAnswer)).value_or(kMostEventsInAnswer))};
}

/// Server-sent events. A reader that comes back with the last one's ID misses none.
EventFeed::Subscriber Streamer(const std::shared_ptr<Exchange>& exchange, const EventFilter& filter,
                               const Viewer& viewer, const Recorder& recorder) {
  return [exchange, filter, viewer, &recorder](const Event* event) {
    if (!event) return exchange->Stream(":\n\n");
    if (!filter.Admits(*event)) return true;
    Event shown = *event;
    viewer.Redact(shown);
    return exchange->Stream(
        fmt::format("id: {}\ndata: {}\n", shown.id, api::EventJson(*recorder.LastNode(), shown)));
  };
}

/// Applies `change` to each GPU that was named, and answers with the health once that is stored.
Outcome<> Decide(const Call& call,
                 const std::function<void(const Gpu&, const std::string&)>& change) {
  TRY(call.NeedRealAgent("health is remembered only by"));
  if (!call.viewer.privileged)
    return Refusal(403, "not_permitted", "only root and the agent's user may decide on health");
  const Node node = TRY(call.SelectedNode());
  for (const Gpu& gpu : node.gpus) change(gpu, fmt::format("UID {}", *call.viewer.uid));
  return net::Response{.later = [&recorder = call.context.recorder,
                                 viewer = call.viewer](const std::shared_ptr<Exchange>& exchange) {
    recorder.AfterNextTake([&recorder, viewer, exchange] {
      exchange->Reply(viewer.Present({.warning = recorder.TheArchive().Trouble()},
                                     [&] { return api::HealthJson(*recorder.LastNode()); }));
    });
  }};
}

}  // namespace

Outcome<> NodeHealth(const Call& call) {
  return api::JsonResponse(api::HealthJson(TRY(call.SelectedNode())));
}

Outcome<> Events(const Call& call) {
  if (net::WeightOf(call.request.accept, "text/event-stream") > 0) return EventStream(call);
  const EventFilter filter = TRY(FilterOf(call));
  return call.FromArchive(
      [filter, viewer = call.viewer, node = call.context.recorder.LastNode()](Ledger& ledger) {
        snapshot::Records records{.events = ledger.Events(filter)};
        for (Event& event : records.events) viewer.Redact(event);
        return viewer.Present(records, [&] { return api::EventsJson(*node, records.events); });
      });
}

Outcome<> EventStream(const Call& call) {
  EventFilter filter = TRY(FilterOf(call));
  if (const auto last = ParseInteger(call.request.last_event_id)) filter.after = last;
  Recorder& recorder = call.context.recorder;
  if (!recorder.TheFeed().HasRoom() || recorder.TheArchive().IsBusy()) {
    return Refusal(503, "busy",
                   fmt::format("there may be {} streams at once", EventFeed::kMostSubscribers));
  }
  const bool with_past = filter.after || call.Text("since");
  return net::Response{.later = [&recorder, filter, with_past,
                                 viewer = call.viewer](const std::shared_ptr<Exchange>& exchange) {
    // Through the archive even so: that puts it in line with the events that are being stored.
    const auto past = std::make_shared<std::vector<Event>>();
    recorder.TheArchive().Post(
        [past, filter, with_past](Ledger& ledger) {
          if (with_past) *past = ledger.Events(filter);
        },
        [&recorder, past, filter, viewer, exchange] {
          exchange->Reply(
              {.content_type = "text/event-stream", .headers = "Cache-Control: no-store\r\n"});
          const EventFeed::Subscriber streamer = Streamer(exchange, filter, viewer, recorder);
          for (const Event& event : *past) streamer(&event);
          // If there may be more, the stream ends, and its reader comes back for them.
          if (!filter.after || past->size() < filter.limit) recorder.TheFeed().Subscribe(streamer);
        });
  }};
}

Outcome<> Clear(const Call& call) {
  return Decide(call, [&](const Gpu& gpu, const std::string& who) {
    call.context.recorder.TheMonitor().Clear(gpu.identity.uuid, who + " has cleared it");
  });
}

Outcome<> Accept(const Call& call) {
  return Decide(call, [&](const Gpu& gpu, const std::string& who) {
    if (gpu.index) return;
    call.context.sampler.Forget(gpu.identity.uuid);
    call.context.recorder.TheMonitor().Forget(gpu.identity.uuid,
                                              who + " has accepted that it is gone");
  });
}

}  // namespace gpuward::agent::routes
