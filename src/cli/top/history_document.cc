#include "cli/top/history_document.h"

#include <cmath>

#include "base/formats/json.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "model/catalogue/catalogue.h"

namespace gpuward::cli::top {
namespace {

float MeanOf(const DocumentValue& metrics, Metric metric) {
  const std::optional<double> mean = ParseNumber(At(metrics, {InfoOf(metric).key, "mean"}).text);
  return mean ? static_cast<float>(*mean) : NAN;
}

Result<> AddTrack(const DocumentValue& device, PointsByDevice& tracks) {
  std::deque<GraphPoint>& points = tracks[At(device, {"uuid"}).text];
  for (const DocumentValue& item : At(device, {"points"}).children) {
    GraphPoint point{TRY(ParseTimestamp(At(item, {"start"}).text, {})),
                     TRY(ParseTimestamp(At(item, {"end"}).text, {})),
                     {}};
    const DocumentValue& metrics = At(item, {"metrics"});
    for (const GraphMetric graph_metric : kAllValues<GraphMetric>) {
      float& value = point.values[static_cast<std::size_t>(graph_metric)];
      value = MeanOf(metrics, MetricOf(graph_metric));
      if (graph_metric == GraphMetric::kTemperature && std::isnan(value))
        value = MeanOf(metrics, Metric::kHotspotTemperature);
    }
    if (point.start < point.end) points.push_back(point);
  }
  return {};
}

}  // namespace

std::string GraphMetricKeys() {
  std::string keys(InfoOf(Metric::kHotspotTemperature).key);
  for (const GraphMetric graph_metric : kAllValues<GraphMetric>)
    keys.append(",").append(InfoOf(MetricOf(graph_metric)).key);
  return keys;
}

Result<PointsByDevice> ParseHistory(std::string_view text) {
  const DocumentValue document = TRY(ParseJson(text, "the history"));
  PointsByDevice tracks;
  for (const DocumentValue& gpu : At(document, {"gpus"}).children) {
    TRY(AddTrack(gpu, tracks));
    for (const DocumentValue& partition : At(gpu, {"partitions"}).children)
      TRY(AddTrack(partition, tracks));
  }
  return tracks;
}

}  // namespace gpuward::cli::top
