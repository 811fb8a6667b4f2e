#include "cli/top/history_document.h"

#include <cmath>

#include <boost/json/src.hpp>

#include "base/moment.h"
#include "model/catalogue.h"

namespace gpuward::cli::top {
namespace {

namespace json = boost::json;

/// Null if there is none.
const json::value& Member(const json::value& object, std::string_view key) {
  static const json::value none;
  const json::value* found =
      object.is_object() ? object.get_object().if_contains({key.data(), key.size()}) : nullptr;
  return found ? *found : none;
}

std::span<const json::value> Items(const json::value& list) {
  if (!list.is_array()) return {};
  return {list.get_array().data(), list.get_array().size()};
}

std::string_view TextOf(const json::value& value) {
  if (!value.is_string()) return {};
  return {value.get_string().data(), value.get_string().size()};
}

float MeanOf(const json::value& metrics, Metric metric) {
  const json::value& mean = Member(Member(metrics, InfoOf(metric).key), "mean");
  return mean.is_number() ? static_cast<float>(mean.to_number<double>()) : NAN;
}

Result<> AddTrack(const json::value& device, Tracks& tracks) {
  std::deque<Point>& points = tracks[std::string(TextOf(Member(device, "uuid")))];
  for (const json::value& item : Items(Member(device, "points"))) {
    Point point{TRY(ParseMoment(TextOf(Member(item, "start")), {})),
                TRY(ParseMoment(TextOf(Member(item, "end")), {})),
                {}};
    const json::value& metrics = Member(item, "metrics");
    for (const Graphed graphed : kAll<Graphed>) {
      float& value = point.values[static_cast<std::size_t>(graphed)];
      value = MeanOf(metrics, MetricOf(graphed));
      if (graphed == Graphed::kTemperature && std::isnan(value))
        value = MeanOf(metrics, Metric::kHotspotTemperature);
    }
    if (point.start < point.end) points.push_back(point);
  }
  return {};
}

}  // namespace

std::string GraphedKeys() {
  std::string keys(InfoOf(Metric::kHotspotTemperature).key);
  for (const Graphed graphed : kAll<Graphed>)
    keys.append(",").append(InfoOf(MetricOf(graphed)).key);
  return keys;
}

Result<Tracks> ParseHistory(std::string_view text) {
  json::monotonic_resource memory;
  json::error_code error;
  const json::value document = json::parse({text.data(), text.size()}, error, &memory);
  if (error) return Fail("it is not JSON: " + error.message());
  Tracks tracks;
  for (const json::value& gpu : Items(Member(document, "gpus"))) {
    TRY(AddTrack(gpu, tracks));
    for (const json::value& partition : Items(Member(gpu, "partitions")))
      TRY(AddTrack(partition, tracks));
  }
  return tracks;
}

}  // namespace gpuward::cli::top
