// Passes gpuward's own Prometheus families on to OTLP. The family `gpuward_core_clock_hertz`
// becomes the metric `gpuward.core_clock` with the unit `Hz`, and its labels become attributes.
#pragma once

#include "export/metric_sink.h"
#include "export/otlp/metric_writer.h"

namespace gpuward::exporter::otlp {

class NativeSink : public MetricSink {
 public:
  NativeSink(MetricWriter& out, WallTime boot_time) : out_(out), boot_time_(boot_time) {}

  void StartFamily(MetricFamily family) override;
  void AddSample(const LabelSet& labels, double value) override;

 private:
  MetricWriter& out_;
  WallTime boot_time_;
  // Most families repeat the same few sets of labels, so each set is encoded only once.
  std::map<std::string, std::string> attributes_by_labels_;
};

}  // namespace gpuward::exporter::otlp
