#include <malloc.h>

#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/response.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "wire/records/history_reply.h"

namespace gpuward::agent::routes {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMaxPoints = 20'000;  // This limit is for all devices together.
constexpr std::int64_t kDefaultPointsPerDevice = 1500;
constexpr auto kMaxRetention = 32 * 24h;

Result<std::vector<Metric>> ChosenMetrics(const AgentRequest& request) {
  const std::optional<std::string> text = request.parameters.Text("metric");
  if (!text) return std::vector(kStatisticMetrics.begin(), kStatisticMetrics.end());
  std::vector<Metric> metrics;
  for (const std::string_view name : Split(*text, ',')) {
    const MetricInfo* metric = FindMetric(Trim(name));
    if (!metric || StatisticIndexOf(metric->id) == kStatisticMetrics.size()) {
      std::vector<std::string_view> keys;
      keys.reserve(kStatisticMetrics.size());
      for (const Metric kept : kStatisticMetrics) keys.push_back(InfoOf(kept).key);
      return Fail(ErrorCode::kUnknownMetric,
                  fmt::format("{} has no history; the metrics that have one are {}", Quoted(name),
                              Join(keys, ", ")));
    }
    if (std::ranges::count(metrics, metric->id) == 0) metrics.push_back(metric->id);
  }
  return metrics;
}

Result<Resolution> ChosenResolution(const AgentRequest& request, WallTime from, WallTime to,
                                    std::size_t devices) {
  const auto points = [&](Resolution resolution) {
    const std::chrono::nanoseconds span =
        std::min<std::chrono::nanoseconds>(to - from, kMaxRetention);
    const auto recent = std::min<std::chrono::nanoseconds>(span, kFullResolutionFor + 1min);
    return span / LengthOf(resolution) +
           (resolution == Resolution::kFull ? recent / request.context.config.interval : 0);
  };
  const auto fits = [&](Resolution resolution) {
    return points(resolution) * static_cast<std::int64_t>(devices) <= kMaxPoints;
  };
  if (const std::optional<std::string> word = request.parameters.Text("resolution")) {
    const Resolution resolution = TRY(api::ParseChoice<Resolution>("resolution", *word));
    if (fits(resolution)) return resolution;
    return Fail(ErrorCode::kTooManyPoints,
                fmt::format("the history would have over {} points", kMaxPoints),
                "ask for fewer GPUs, less time or a coarser resolution");
  }
  if (from >= request.context.node_records.History().Seam() - 1s && fits(Resolution::kFull))
    return Resolution::kFull;
  for (const Resolution resolution : {Resolution::kMinute, Resolution::kHour}) {
    if (points(resolution) <= kDefaultPointsPerDevice && fits(resolution)) return resolution;
  }
  return Resolution::kDay;
}

/// Counts every fault of the period, reading one page of events at a time.
void AddFaults(HistoryStore& history_store, EventFilter filter, HistoryRange& history_range) {
  filter.after = 0;
  for (auto events = history_store.Events(filter); !events.empty();
       events = history_store.Events(filter)) {
    for (const Event& event : events) history_range.Add(event);
    filter.after = events.back().id;
  }
}

}  // namespace

Result<net::HttpResponse> Stats(const AgentRequest& request) {
  const auto [from, to] = TRY(request.parameters.Period(10min));
  const PastGpus gpus = TRY(request.SelectPastGpus());
  const auto history_range = std::make_shared<HistoryRange>(
      request.context.node, gpus.selectors, gpus.absent, HistoryRange::Span{from, to});
  history_range->AddRecent(request.context.node_records.History());
  const EventFilter filter{.from = from, .to = to, .uuids = TRY(request.SelectedUuids())};
  return request.RespondFromStore(
      [history_range, filter, access = request.access,
       node = request.context.node_records.LastNode()](HistoryStore& history_store) {
        history_store.Complete(*history_range);
        AddFaults(history_store, filter, *history_range);
        return access.UsageResponse(
            {.summary = history_range->AsSummary(), .warning = history_store.TakeReadError()},
            [&](const wire::UsageReply& shown) {
              return api::StatsJson(*node, shown.summary, shown.warning);
            });
      });
}

Result<net::HttpResponse> HistorySeries(const AgentRequest& request) {
  const auto [from, to] = TRY(request.parameters.Period(kFullResolutionFor));
  const PastGpus gpus = TRY(request.SelectPastGpus());
  const std::vector<Metric> metrics = TRY(ChosenMetrics(request));
  const Node& node = request.context.node;
  const Resolution resolution = TRY(
      ChosenResolution(request, from, to,
                       HistoryRange(node, gpus.selectors, gpus.absent, {from, to}).DeviceCount()));
  const HistoryRange::Span span{from, to, resolution, TRY(request.parameters.Flag("exact"))};
  // The range can hold megabytes in small blocks, which the allocator would otherwise keep.
  const std::shared_ptr<HistoryRange> history_range(
      new HistoryRange(node, gpus.selectors, gpus.absent, span), [](const HistoryRange* used) {
        delete used;
        malloc_trim(0);
      });
  history_range->AddRecent(request.context.node_records.History());
  return request.RespondFromStore(
      [history_range, resolution, metrics,
       for_fleet = request.http.path == wire::kFleetHistoryRoute,
       heading = request.context.node_records.LastNode()](HistoryStore& history_store) {
        history_store.Complete(*history_range);
        const UsageSummary period = history_range->AsSummary();
        if (for_fleet) {
          const wire::HistoryReply reply{period.start,
                                         period.end,
                                         heading->time,
                                         resolution,
                                         history_range->AsSeries(),
                                         history_store.TakeReadError()};
          return api::EncodedResponse(wire::Encode(reply, metrics));
        }
        return api::JsonResponse(api::HistoryJson(*heading, period, resolution,
                                                  history_range->AsSeries(), metrics,
                                                  history_store.TakeReadError()));
      });
}

}  // namespace gpuward::agent::routes
