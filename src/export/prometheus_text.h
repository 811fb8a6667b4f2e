// The metric sink that produces Prometheus's text format, or its successor OpenMetrics.
#pragma once

#include <string>

#include "export/metric_sink.h"

namespace gpuward::exporter {

enum class TextFormat { kPrometheus, kOpenMetrics };

class PrometheusTextSink final : public MetricSink {
 public:
  explicit PrometheusTextSink(TextFormat format) : format_(format) {}

  void StartFamily(MetricFamily family) override;
  void AddSample(const LabelSet& labels, double value) override;

  /// Returns the whole page.
  std::string Finish() &&;

 private:
  TextFormat format_;
  std::string text_;
  std::string family_name_;
  std::optional<int> decimals_;
  std::string heading_;  // The family's HELP and TYPE lines, until its first sample prints them.
};

}  // namespace gpuward::exporter
