#include "export/otlp_status.h"

namespace gpuward::exporter {

void WriteOtlpStatus(MetricSink& out, std::span<const OtlpStatus> signals) {
  const auto write = [&](std::string name, MetricType type, std::int64_t OtlpStatus::* member,
                         std::string_view help) {
    out.StartFamily({std::move(name), type, help});
    for (const OtlpStatus& status : signals) {
      out.AddSample(LabelSet().Add("signal", EnumName(status.signal)),
                    static_cast<double>(status.*member));
    }
  };
  write("gpuward_otlp_failures", MetricType::kGauge, &OtlpStatus::failures,
        "How many OTLP requests have failed in a row.");
  write("gpuward_otlp_pending", MetricType::kGauge, &OtlpStatus::pending_items,
        "The data points or log records that have yet to be delivered.");
  write("gpuward_otlp_sent_total", MetricType::kCounter, &OtlpStatus::sent_items,
        "The data points or log records that the receiver has accepted.");
  write("gpuward_otlp_dropped_total", MetricType::kCounter, &OtlpStatus::dropped_items,
        "The data points or log records that were refused, or did not fit in the queue.");
}

}  // namespace gpuward::exporter
