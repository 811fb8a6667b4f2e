#include "agent/routes/handlers.h"
#include "api/health_shapes.h"
#include "api/shapes.h"
#include "base/text/strings.h"

namespace gpuward::agent::routes {
namespace {

using net::Exchange;

constexpr std::int64_t kMaxEventsInAnswer = 1000;

RouteResult<EventFilter> FilterOf(const Call& call) {
  const auto [from, to] = TRY(call.Span(std::nullopt));
  return EventFilter{
      from, to, TRY(call.Integer("after", 0, INT64_MAX)), TRY(call.NamedGpus()),
      static_cast<std::size_t>(
          TRY(call.Integer("limit", 1, kMaxEventsInAnswer)).value_or(kMaxEventsInAnswer))};
}

/// Server-sent events. A reader that comes back with the last one's ID misses none.
EventFeed::Subscriber Streamer(const std::shared_ptr<Exchange>& exchange, const EventFilter& filter,
                               const Viewer& viewer, const Recorder& recorder) {
  return [exchange, filter, viewer, &recorder](const Event* event) {
    if (!event) return exchange->Stream(":\n\n");
    if (!filter.Admits(*event)) return true;
    const Event shown = viewer.Redacted(*event);
    return exchange->Stream(
        fmt::format("id: {}\ndata: {}\n", shown.id, api::EventJson(*recorder.LastNode(), shown)));
  };
}

}  // namespace

RouteResult<> NodeHealth(const Call& call) {
  return api::JsonResponse(api::HealthJson(TRY(call.SelectedNode())));
}

RouteResult<> Events(const Call& call) {
  if (net::WeightOf(call.request.accept, "text/event-stream") > 0) return EventStream(call);
  const EventFilter filter = TRY(FilterOf(call));
  return call.FromStore([filter, viewer = call.viewer,
                         node = call.context.recorder.LastNode()](HistoryStore& history_store) {
    wire::UsageReply records{.events = history_store.Events(filter)};
    // What follows an ID is wanted as it happens, and then it is in memory in any case.
    if (!filter.after) records.warning = history_store.TakeReadError();
    if (records.events.empty() && !records.warning.empty())
      return UnreadableStore("events", records.warning);
    return viewer.Present(std::move(records), [&](const wire::UsageReply& shown) {
      return api::EventsJson(*node, shown.events, shown.warning);
    });
  });
}

RouteResult<> EventStream(const Call& call) {
  EventFilter filter = TRY(FilterOf(call));
  if (const auto last = ParseInteger(call.request.last_event_id)) filter.after = last;
  Recorder& recorder = call.context.recorder;
  if (recorder.TheArchive().IsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  const bool with_past = filter.after || call.Text("since");
  return net::Response{.later = [&recorder, filter, with_past,
                                 viewer = call.viewer](const std::shared_ptr<Exchange>& exchange) {
    // Through the archive even so: that puts it in line with the events that are being stored.
    const auto past = std::make_shared<std::vector<Event>>();
    recorder.TheArchive().Post(
        [past, filter, with_past](HistoryStore& history_store) {
          if (with_past) *past = history_store.Events(filter);
        },
        [&recorder, past, filter, viewer, exchange] {
          // Only now, since others may have been ahead of it in that line.
          if (!recorder.TheFeed().HasRoom()) {
            exchange->Reply(api::Problem(
                503, "busy",
                fmt::format("there may be {} streams at once", EventFeed::kMaxSubscribers)));
            return;
          }
          exchange->Reply(
              {.content_type = "text/event-stream", .headers = "Cache-Control: no-store\r\n"});
          const EventFeed::Subscriber streamer = Streamer(exchange, filter, viewer, recorder);
          for (const Event& event : *past) streamer(&event);
          // If there may be more, the stream ends, and its reader comes back for them.
          if (!filter.after || past->size() < filter.limit) recorder.TheFeed().Subscribe(streamer);
        });
  }};
}

}  // namespace gpuward::agent::routes
