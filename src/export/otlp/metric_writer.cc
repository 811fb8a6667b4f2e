#include "export/otlp/metric_writer.h"

#include <cmath>

namespace gpuward::exporter::otlp {
namespace {

enum MetricField : pbf_tag_type { kName = 1, kDescription = 2, kUnit = 3, kGauge = 5, kSum = 7 };
// A gauge has only the first of these.
enum SumField : pbf_tag_type { kPoints = 1, kTemporality = 2, kIsMonotonic = 3 };
enum PointField : pbf_tag_type { kStartTime = 2, kTime = 3, kAsDouble = 4, kAsInteger = 6 };
constexpr int kDeltaTemporality = 1;
constexpr int kCumulativeTemporality = 2;

}  // namespace

void MetricWriter::StartMetric(const MetricDescription& metric, std::optional<WallTime> zero_at) {
  FinishMetric();
  name_ = metric.name;
  instrument_ = metric.instrument;
  type_ = metric.type;
  zero_at_ = zero_at;
  heading_.clear();
  pbf_writer heading(heading_);
  AddText(heading, kName, metric.name);
  AddText(heading, kDescription, metric.description);
  AddText(heading, kUnit, metric.unit);
}

void MetricWriter::AddPoint(std::string_view attributes, double value) {
  std::optional<SumPoint> sum;
  if (instrument_ != Instrument::kGauge) {
    const std::string& series = buffer_.assign(name_).append(attributes);
    sum = instrument_ == Instrument::kCounter
              ? sums_.AddTotal(series, value, now_, temporality_, zero_at_)
              : SumPoint{sums_.StartOfLevel(series, now_), value};
    if (!sum) return;
    value = sum->value;
  }
  pbf_writer point(buffer_.assign(attributes));
  if (sum) AddTime(point, kStartTime, sum->start);
  AddTime(point, kTime, now_);
  if (type_ == ValueType::kInteger) {
    point.add_sfixed64(kAsInteger, std::llround(value));
  } else {
    point.add_double(kAsDouble, value);
  }
  pbf_writer(points_).add_message(kPoints, buffer_);
  ++finished_.items;
}

Batch MetricWriter::Finish() && {
  FinishMetric();
  sums_.FinishPush(now_);
  return std::move(finished_);
}

void MetricWriter::FinishMetric() {
  if (points_.empty()) return;
  if (instrument_ != Instrument::kGauge) {
    const bool is_monotonic = instrument_ == Instrument::kCounter;
    const bool is_delta = is_monotonic && temporality_ == Temporality::kDelta;
    pbf_writer sum(points_);
    sum.add_enum(kTemporality, is_delta ? kDeltaTemporality : kCumulativeTemporality);
    if (is_monotonic) sum.add_bool(kIsMonotonic, true);
  }
  pbf_writer(heading_).add_message(instrument_ == Instrument::kGauge ? kGauge : kSum, points_);
  pbf_writer(finished_.body).add_message(kRecordField, heading_);
  points_.clear();
}

}  // namespace gpuward::exporter::otlp
