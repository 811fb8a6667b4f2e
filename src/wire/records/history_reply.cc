#include "wire/records/history_reply.h"

#include "wire/records/records.h"
#include "wire/tables.h"

namespace gpuward::wire {
namespace {

// A decoded point is far larger than an encoded one can be. An agent sends about half as many.
constexpr std::size_t kMaxPoints = 40'000;

struct EncodedSeries {
  std::vector<std::string> points = {};  ///< Each is a `Usage`.
};

struct EncodedHistory {
  std::string devices = {};  ///< A `UsageReply` whose summary has an account for each series.
  WallTime now = {};
  Resolution resolution = Resolution::kFull;
  std::vector<EncodedSeries> series = {};
};

Usage WithOnly(Usage point, const std::vector<Metric>& metrics) {
  const auto all = point.metrics;
  point.metrics.fill({.missing = Missing::kNotSupported});
  for (const Metric metric : metrics)
    point.metrics.at(StatisticIndexOf(metric)) = all.at(StatisticIndexOf(metric));
  return point;
}

}  // namespace

namespace tables {

// These lists are part of the fleet protocol. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<EncodedSeries>{&EncodedSeries::points};
template <>
constexpr std::tuple kFields<EncodedHistory>{&EncodedHistory::devices, &EncodedHistory::now,
                                             &EncodedHistory::resolution, &EncodedHistory::series};

}  // namespace tables

std::string Encode(const HistoryReply& reply, const std::vector<Metric>& metrics) {
  UsageReply devices{.summary = {reply.start, reply.end}, .warning = reply.store_error};
  EncodedHistory encoded{.now = reply.now, .resolution = reply.resolution};
  for (const auto& [account, points] : reply.series) {
    devices.summary.accounts.push_back(account);
    EncodedSeries& series = encoded.series.emplace_back();
    for (const Usage& point : points) series.points.push_back(Encode(WithOnly(point, metrics)));
  }
  encoded.devices = Encode(devices);
  return tables::TableWriter().Finish(encoded);
}

std::optional<HistoryReply> DecodeHistoryReply(std::string_view bytes) {
  const std::optional<EncodedHistory> encoded = tables::ReadRoot<EncodedHistory>(bytes);
  if (!encoded) return std::nullopt;
  const std::optional<UsageReply> devices = DecodeRecord<UsageReply>(encoded->devices);
  if (!devices || devices->summary.accounts.size() != encoded->series.size()) return std::nullopt;
  HistoryReply reply{
      devices->summary.start, devices->summary.end, encoded->now, encoded->resolution, {},
      devices->warning};
  std::size_t points = 0;
  for (std::size_t i = 0; i < encoded->series.size(); ++i) {
    UsageSeries& series = reply.series.emplace_back(UsageSeries{devices->summary.accounts[i]});
    for (const std::string& each : encoded->series[i].points) {
      const std::optional<Usage> point = DecodeRecord<Usage>(each);
      if (!point || ++points > kMaxPoints) return std::nullopt;
      series.points.push_back(*point);
    }
  }
  return reply;
}

}  // namespace gpuward::wire
