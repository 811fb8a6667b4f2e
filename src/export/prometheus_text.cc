#include "export/prometheus_text.h"

#include <fmt/core.h>

#include "base/formats/json_writer.h"

namespace gpuward::exporter {

void PrometheusTextSink::StartFamily(MetricFamily family) {
  constexpr std::string_view kTotal = "_total";
  const bool open_metrics = format_ == TextFormat::kOpenMetrics;
  family_name_ = std::move(family.name);
  decimals_ = family.decimals;
  std::string_view name = family_name_;
  // In OpenMetrics, a counter's samples must end in _total, and its HELP and TYPE lines must not.
  // A dialect's counter has to keep its name, so without that suffix it is declared as untyped.
  if (open_metrics && family.type == MetricType::kCounter) {
    if (name.ends_with(kTotal)) {
      name.remove_suffix(kTotal.size());
    } else {
      family.type = MetricType::kUntyped;
    }
  }
  std::string_view type_name = open_metrics ? "unknown" : "untyped";
  if (family.type != MetricType::kUntyped)
    type_name = family.type == MetricType::kGauge ? "gauge" : "counter";

  heading_ = fmt::format("# HELP {} ", name);
  AppendEscaped(heading_, family.help, open_metrics);
  heading_ += fmt::format("\n# TYPE {} {}\n", name, type_name);
}

void PrometheusTextSink::AddSample(const LabelSet& labels, double value) {
  text_.append(heading_).append(family_name_);
  heading_.clear();
  if (!labels.Text().empty()) text_.append("{").append(labels.Text()).append("}");
  text_ += ' ';
  if (decimals_) {
    text_ += fmt::format("{:.{}f}", value, *decimals_);
  } else {
    AppendNumber(text_, value);
  }
  text_ += '\n';
}

std::string PrometheusTextSink::Finish() && {
  if (format_ == TextFormat::kOpenMetrics) text_ += "# EOF\n";
  return std::move(text_);
}

}  // namespace gpuward::exporter
