// Encodes the metrics of one push, one metric after another. Use a writer from one thread.
#pragma once

#include "export/otlp/encoding.h"
#include "export/otlp/sum_tracker.h"

namespace gpuward::exporter::otlp {

/// The field of a data point that holds its attributes, for an `AttributeWriter`.
inline constexpr pbf_tag_type kPointAttributes = 7;

enum class Instrument { kGauge, kCounter, kUpDownCounter };
enum class ValueType { kDouble, kInteger };

struct MetricDescription {
  std::string_view name;
  std::string_view unit;  ///< A unit of UCUM, such as "By".
  Instrument instrument;
  ValueType type;
  std::string_view description;
};

class MetricWriter {
 public:
  /// Every point gets the time `now`. `sums` lasts from one push to the next.
  MetricWriter(WallTime now, Temporality temporality, SumTracker& sums)
      : now_(now), temporality_(temporality), sums_(sums) {}

  /// The points that follow belong to this metric, which is left out if it gets none. `zero_at` is
  /// the time from which a counter counts, if that is known.
  void StartMetric(const MetricDescription& metric, std::optional<WallTime> zero_at = {});
  void AddPoint(std::string_view attributes, double value);

  /// Returns the metrics, which `EncodeRequest` takes as its records.
  Batch Finish() &&;

 private:
  void FinishMetric();

  WallTime now_;
  Temporality temporality_;
  SumTracker& sums_;
  Batch finished_;
  // These members describe the current metric.
  std::string name_;
  Instrument instrument_ = Instrument::kGauge;
  ValueType type_ = ValueType::kDouble;
  std::optional<WallTime> zero_at_;
  std::string heading_;
  std::string points_;
  std::string buffer_;  // It is kept so that a point needs no allocation.
};

}  // namespace gpuward::exporter::otlp
