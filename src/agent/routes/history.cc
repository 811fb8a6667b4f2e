#include <malloc.h>

#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/shapes.h"
#include "api/usage_shapes.h"
#include "base/text.h"

namespace gpuward::agent::routes {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMostPoints = 20'000;  // Of all devices together.
constexpr std::int64_t kUsualPoints = 1500;   // Of one.
constexpr auto kLongestKept = 32 * 24h;

Outcome<std::vector<Metric>> ChosenMetrics(const Call& call) {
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

Outcome<Resolution> ChosenResolution(const Call& call, WallTime from, WallTime to,
                                     std::size_t devices) {
  const auto points = [&](Resolution resolution) {
    const std::chrono::nanoseconds span =
        std::min<std::chrono::nanoseconds>(to - from, kLongestKept);
    const auto recent = std::min<std::chrono::nanoseconds>(span, kFullResolutionFor + 1min);
    return span / LengthOf(resolution) +
           (resolution == Resolution::kFull ? recent / call.context.config.interval : 0);
  };
  const auto fits = [&](Resolution resolution) {
    return points(resolution) * static_cast<std::int64_t>(devices) <= kMostPoints;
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
            kMostPoints));
  }
  if (from >= call.context.recorder.TheHistory().Seam() - 1s && fits(Resolution::kFull))
    return Resolution::kFull;
  for (const Resolution resolution : {Resolution::kMinute, Resolution::kHour}) {
    if (points(resolution) <= kUsualPoints && fits(resolution)) return resolution;
  }
  return Resolution::kDay;
}

/// Counts every fault of the span, a page of events at a time.
void AddFaults(Ledger& ledger, EventFilter filter, Excerpt& excerpt) {
  filter.after = 0;
  for (auto events = ledger.Events(filter); !events.empty(); events = ledger.Events(filter)) {
    for (const Event& event : events) excerpt.Add(event);
    filter.after = events.back().id;
  }
}

}  // namespace

Outcome<> Stats(const Call& call) {
  const auto [from, to] = TRY(call.Span(10min));
  const PastGpus gpus = TRY(call.SelectorsOfPast());
  const auto excerpt = std::make_shared<Excerpt>(call.context.node, gpus.selectors, gpus.absent,
                                                 Excerpt::Span{from, to});
  excerpt->AddRecent(call.context.recorder.TheHistory());
  const EventFilter filter{.from = from, .to = to, .uuids = TRY(call.NamedGpus())};
  return call.FromArchive([excerpt, filter, viewer = call.viewer,
                           node = call.context.recorder.LastNode()](Ledger& ledger) {
    ledger.Complete(*excerpt);
    AddFaults(ledger, filter, *excerpt);
    return viewer.Present({.summary = excerpt->AsSummary(), .warning = ledger.TakeReadError()},
                          [&](const snapshot::Records& shown) {
                            return api::StatsJson(*node, shown.summary, shown.warning);
                          });
  });
}

Outcome<> SeriesOverTime(const Call& call) {
  const auto [from, to] = TRY(call.Span(kFullResolutionFor));
  const PastGpus gpus = TRY(call.SelectorsOfPast());
  const std::vector<Metric> metrics = TRY(ChosenMetrics(call));
  const Node& node = call.context.node;
  const Resolution resolution = TRY(ChosenResolution(
      call, from, to, Excerpt(node, gpus.selectors, gpus.absent, {from, to}).DeviceCount()));
  const Excerpt::Span span{from, to, resolution, TRY(call.Flag("exact"))};
  // It can be megabytes in small pieces, which the allocator would otherwise keep.
  const std::shared_ptr<Excerpt> excerpt(new Excerpt(node, gpus.selectors, gpus.absent, span),
                                         [](const Excerpt* used) {
                                           delete used;
                                           malloc_trim(0);
                                         });
  excerpt->AddRecent(call.context.recorder.TheHistory());
  return call.FromArchive(
      [excerpt, resolution, metrics, heading = call.context.recorder.LastNode()](Ledger& ledger) {
        ledger.Complete(*excerpt);
        return api::JsonResponse(api::HistoryJson(*heading, excerpt->AsSummary(), resolution,
                                                  excerpt->AsSeries(), metrics,
                                                  ledger.TakeReadError()));
      });
}

}  // namespace gpuward::agent::routes
