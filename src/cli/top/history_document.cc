#include "cli/top/history_document.h"

#include <cmath>

#include "base/formats/json.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "model/catalogue/catalogue.h"

namespace gpuward::cli::top {
namespace {

float MeanOf(const Yaml& metrics, Metric metric) {
  const std::optional<double> mean = ParseNumber(At(metrics, {InfoOf(metric).key, "mean"}).text);
  return mean ? static_cast<float>(*mean) : NAN;
}

Result<> AddTrack(const Yaml& device, Tracks& tracks) {
  std::deque<Point>& points = tracks[At(device, {"uuid"}).text];
  for (const Yaml& item : At(device, {"points"}).children) {
    Point point{TRY(ParseMoment(At(item, {"start"}).text, {})),
                TRY(ParseMoment(At(item, {"end"}).text, {})),
                {}};
    const Yaml& metrics = At(item, {"metrics"});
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
  const Yaml document = TRY(ParseJson(text, "the history"));
  Tracks tracks;
  for (const Yaml& gpu : At(document, {"gpus"}).children) {
    TRY(AddTrack(gpu, tracks));
    for (const Yaml& partition : At(gpu, {"partitions"}).children) TRY(AddTrack(partition, tracks));
  }
  return tracks;
}

}  // namespace gpuward::cli::top
