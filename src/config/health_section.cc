#include "config/health_section.h"

#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/action_values.h"
#include "config/config_file.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMaxThresholds = 64;
constexpr std::size_t kMaxTextBytes = 1024;
constexpr int kMaxXid = 999;
constexpr double kMinHistoryBytes = 4 << 20;

Result<Metric> ReadMetric(const DocumentValue& value) {
  // A dialect's name is not accepted, because the limit would be meant in that dialect's unit.
  std::vector<std::string_view> keys;
  for (const MetricInfo& metric : Catalogue()) {
    if (metric.key == Lower(TRY(value.Text()))) return metric.id;
    keys.push_back(metric.key);
  }
  return value.Reject("there is no metric " + Quoted(value.text),
                      fmt::format("the nearest is {}; `gpuward explain` lists them all",
                                  ClosestMatch(value.text, keys)));
}

Result<double> ReadLimit(const DocumentValue& value, const MetricInfo& metric) {
  const Quantity limit = TRY(ParseValue(value, ParseQuantity));
  const std::string_view unit = UnitOf(metric);
  if (!limit.unit.empty() && !unit.starts_with(limit.unit)) {
    return value.Reject(fmt::format("{} is not in the unit of {}", Quoted(value.text), metric.key));
  }
  if (unit == "ratio" && limit.unit.empty() && limit.value > 1) {
    return value.Reject(fmt::format("{} runs from 0 to 1", metric.key), "write it like 0.9 or 90%");
  }
  return limit.value;
}

Result<ThresholdRule> ReadThreshold(const DocumentValue& entry) {
  TRY(entry.AllowOnly({"metric", "above", "below", "for", "severity", "gpus", "action"}));
  // The texts are limited because every snapshot repeats them for each GPU, as does every event.
  for (const DocumentValue& value : entry.children) {
    if (value.key != "gpus" && value.text.size() > kMaxTextBytes)
      return value.Reject(fmt::format("the text has over {} bytes", kMaxTextBytes));
  }
  const DocumentValue* metric = entry.Find("metric");
  const DocumentValue* above = entry.Find("above");
  const DocumentValue* below = entry.Find("below");
  if (!metric || (above == nullptr) == (below == nullptr)) {
    return entry.Reject("a threshold needs a metric, and either above or below",
                        "write it like {metric: temperature_celsius, above: 85, for: 1m}");
  }
  const Metric id = TRY(ReadMetric(*metric));
  const DocumentValue& limit = above ? *above : *below;
  ThresholdRule threshold{id, above != nullptr, TRY(ReadLimit(limit, InfoOf(id))), limit.text};
  if (const DocumentValue* duration = entry.Find("for"))
    threshold.duration = TRY(ParseValue(*duration, ParseDuration));
  if (const DocumentValue* severity = entry.Find("severity")) {
    const bool mild = TRY(severity->OneOf(NameList("warning", "failed", "critical"))) == 0;
    threshold.severity = mild ? Health::kWarning : Health::kFailed;
  }
  if (const DocumentValue* gpus = entry.Find("gpus")) {
    threshold.gpus = TRY(ReadRules(*gpus, true));
    if (threshold.gpus.empty())
      return gpus->Reject("the list is empty", "name some GPUs, or write all");
  }
  if (const DocumentValue* action = entry.Find("action")) threshold.action = TRY(action->Text());
  return threshold;
}

}  // namespace

Result<> ApplyHealth(const DocumentValue& section, HealthPolicy& policy) {
  TRY(section.AllowOnly({"thresholds", "clear_after", "hotter_for", "harmless_xids", "on_change"}));
  if (const DocumentValue* list = section.Find("thresholds")) {
    if (list->Items().size() > kMaxThresholds)
      return list->Reject(fmt::format("the list has over {} thresholds", kMaxThresholds));
    policy.thresholds.clear();
    for (const DocumentValue& entry : list->Items())
      policy.thresholds.push_back(TRY(ReadThreshold(entry)));
  }
  if (const DocumentValue* time = section.Find("clear_after"))
    policy.clear_after = TRY(ParseValue(*time, ParseDuration));
  if (const DocumentValue* time = section.Find("hotter_for"))
    policy.hotter_for = TRY(ParseValue(*time, ParseDuration));
  if (const DocumentValue* list = section.Find("harmless_xids")) {
    policy.harmless_xids.clear();
    for (const DocumentValue& code : list->Items())
      policy.harmless_xids.push_back(static_cast<int>(TRY(code.Integer(1, kMaxXid))));
  }
  if (const DocumentValue* command = section.Find("on_change"))
    policy.on_change = TRY(ReadCommand(*command));
  return {};
}

Result<> ApplyHistory(const DocumentValue& section, NodePolicy& policy) {
  TRY(section.AllowOnly({"max_size"}));
  for (const DocumentValue& value : section.children) {
    const Quantity size = TRY(ParseValue(value, ParseQuantity));
    if ((!size.unit.empty() && size.unit != "bytes") || size.value < kMinHistoryBytes) {
      return value.Reject("the size must be at least 4MiB", "write it like 256MiB");
    }
    policy.history_bytes = static_cast<std::int64_t>(size.value);
  }
  return {};
}

}  // namespace gpuward::config
