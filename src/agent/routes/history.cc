#include <malloc.h>

#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/shapes.h"
#include "api/usage_shapes.h"
#include "base/text/strings.h"

namespace gpuward::agent::routes {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMaxPoints = 20'000;    // Of all devices together.
constexpr std::int64_t kDefaultPoints = 1500;  // Of one.
constexpr auto kLongestKept = 32 * 24h;

RouteResult<std::vector<Metric>> ChosenMetrics(const Call& call) {
  const std::optional<std::string> text = call.Text("metric");
  if (!text) return std::vector(kSummarised.begin(), kSummarised.end());
  std::vector<Metric> metrics;
  for (const std::string_view name : Split(*text, ',')) {
    const MetricInfo* metric = FindMetric(Trim(name));
    if (!metric || PlaceOf(metric->id) == kSummarised.size()) {
      std::vector<std::string_view> keys;
      keys.reserve(kSummarised.size());
      for (const Metric kept : kSummarised) keys.push_back(InfoOf(kept).key);
      return Refusal(
          400, "unknown_metric",
          fmt::format("{} has no history; these do: {}", Quoted(name), Join(keys, ", ")));
    }
    if (std::ranges::count(metrics, metric->id) == 0) metrics.push_back(metric->id);
  }
  return metrics;
}

RouteResult<Resolution> ChosenResolution(const Call& call, WallTime from, WallTime to,
                                         std::size_t devices) {
  const auto points = [&](Resolution resolution) {
    const std::chrono::nanoseconds span =
        std::min<std::chrono::nanoseconds>(to - from, kLongestKept);
    const auto recent = std::min<std::chrono::nanoseconds>(span, kFullResolutionFor + 1min);
    return span / LengthOf(resolution) +
           (resolution == Resolution::kFull ? recent / call.context.config.interval : 0);
  };
  const auto fits = [&](Resolution resolution) {
    return points(resolution) * static_cast<std::int64_t>(devices) <= kMaxPoints;
  };
  if (const std::optional<std::string> word = call.Text("resolution")) {
    const auto resolution = FromWord<Resolution>(*word);
    if (!resolution) {
      return Refusal(400, "bad_parameter",
                     fmt::format("resolution: {} is none of {}", Quoted(*word),
                                 Join(kWords<Resolution>, ", ")));
    }
    if (fits(*resolution)) return *resolution;
    return Refusal(
        400, "too_many_points",
        fmt::format(
            "that would be over {} points; ask for fewer GPUs, less time or a coarser resolution",
            kMaxPoints));
  }
  if (from >= call.context.recorder.TheHistory().Seam() - 1s && fits(Resolution::kFull))
    return Resolution::kFull;
  for (const Resolution resolution : {Resolution::kMinute, Resolution::kHour}) {
    if (points(resolution) <= kDefaultPoints && fits(resolution)) return resolution;
  }
  return Resolution::kDay;
}

/// Counts every fault of the span, a page of events at a time.
void AddFaults(HistoryStore& history_store, EventFilter filter, HistoryRange& history_range) {
  filter.after = 0;
  for (auto events = history_store.Events(filter); !events.empty();
       events = history_store.Events(filter)) {
    for (const Event& event : events) history_range.Add(event);
    filter.after = events.back().id;
  }
}

}  // namespace

RouteResult<> Stats(const Call& call) {
  const auto [from, to] = TRY(call.Span(10min));
  const PastGpus gpus = TRY(call.SelectorsOfPast());
  const auto history_range = std::make_shared<HistoryRange>(
      call.context.node, gpus.selectors, gpus.absent, HistoryRange::Span{from, to});
  history_range->AddRecent(call.context.recorder.TheHistory());
  const EventFilter filter{.from = from, .to = to, .uuids = TRY(call.NamedGpus())};
  return call.FromStore([history_range, filter, viewer = call.viewer,
                         node = call.context.recorder.LastNode()](HistoryStore& history_store) {
    history_store.Complete(*history_range);
    AddFaults(history_store, filter, *history_range);
    return viewer.Present(
        {.summary = history_range->AsSummary(), .warning = history_store.TakeReadError()},
        [&](const wire::UsageReply& shown) {
          return api::StatsJson(*node, shown.summary, shown.warning);
        });
  });
}

RouteResult<> SeriesOverTime(const Call& call) {
  const auto [from, to] = TRY(call.Span(kFullResolutionFor));
  const PastGpus gpus = TRY(call.SelectorsOfPast());
  const std::vector<Metric> metrics = TRY(ChosenMetrics(call));
  const Node& node = call.context.node;
  const Resolution resolution = TRY(ChosenResolution(
      call, from, to, HistoryRange(node, gpus.selectors, gpus.absent, {from, to}).DeviceCount()));
  const HistoryRange::Span span{from, to, resolution, TRY(call.Flag("exact"))};
  // It can be megabytes in small pieces, which the allocator would otherwise keep.
  const std::shared_ptr<HistoryRange> history_range(
      new HistoryRange(node, gpus.selectors, gpus.absent, span), [](const HistoryRange* used) {
        delete used;
        malloc_trim(0);
      });
  history_range->AddRecent(call.context.recorder.TheHistory());
  return call.FromStore([history_range, resolution, metrics,
                         heading = call.context.recorder.LastNode()](HistoryStore& history_store) {
    history_store.Complete(*history_range);
    return api::JsonResponse(api::HistoryJson(*heading, history_range->AsSummary(), resolution,
                                              history_range->AsSeries(), metrics,
                                              history_store.TakeReadError()));
  });
}

}  // namespace gpuward::agent::routes
