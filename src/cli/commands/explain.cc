#include <algorithm>
#include <utility>

#include "api/gpu_documents.h"
#include "base/text/strings.h"
#include "cli/commands/commands.h"
#include "cli/commands/metric_reference.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "cli/source/gpu_selection.h"
#include "model/catalogue/dcgm.h"
#include "model/catalogue/dialect_names.h"

namespace gpuward::cli {
namespace {

// Readings grow this old on an idle GPU, which the agent reads seldom so that it can fall asleep.
constexpr double kMinAgeToShowSeconds = 2;
bool AsksForCores(std::string_view topic) {
  return topic == "core" || topic == "cores" || topic == "sms" || topic.starts_with("per_core") ||
         topic.starts_with("per_sm") || topic.starts_with("core_util") ||
         topic.starts_with("cuda_core");
}

/// Explains a value that gpuward reports but that has no catalogue row. Returns an empty string for
/// any other topic.
std::string_view NoteOnTopic(std::string_view topic) {
  if (const DcgmField* field = FindDcgmField(topic); field && !field->metric) return field->meaning;
  if (topic.starts_with("gpuward_gpu_"))
    topic.remove_prefix(std::string_view("gpuward_gpu_").size());
  if (const auto collector = ParseEnum<Collector>(topic)) return NoteOnCollector(*collector);
  if (topic == "suspended")
    return "1 while the GPU is asleep. It is not woken to be read, and its health is ok.";
  if (topic == "up") return "1 while the GPU has current readings.";
  if (topic == "health") {
    return "ok or warning while the GPU can work; otherwise failed, unresponsive or lost. `gpuward "
           "doctor` gives the reasons.";
  }
  if (topic == "allocation" || topic == "state" || topic == "compute_mode") {
    return "A GPU is unavailable if it is unhealthy, or if its compute mode is prohibited or "
           "unknown. "
           "Otherwise it is unallocated if no process is on it, and with a process it is shared or "
           "exclusive, "
           "as its compute mode says. The state is the allocation, except that it is drained for "
           "an unallocated GPU of a drained node.";
  }
  return {};
}

/// Whether the GPU can be read through `interface`. An Intel GPU has two: its kernel driver and
/// Level Zero.
bool AppliesToGpu(DriverInterface interface, const Gpu& gpu) {
  const std::optional<DriverInterface> own = DrmInterfaceNamed(AttributeOf(gpu, "kernel_driver"));
  return VendorOf(interface) == gpu.vendor &&
         (!own || interface == own || interface == DriverInterface::kSysman);
}

std::string WhyMissing(const Gpu& gpu, const MetricInfo& metric, Missing reason) {
  if (!IsUp(gpu) && !gpu.reasons.empty()) return gpu.reasons.back().message;
  const std::string_view note = FindMetricNote(gpu, metric.id);
  if (!note.empty() && reason != Missing::kStale) return std::string(note);
  const bool offered =
      std::ranges::any_of(kAllValues<DriverInterface>, [&](DriverInterface interface) {
        return AppliesToGpu(interface, gpu) && !metric.SourceIn(interface).empty();
      });
  switch (reason) {
    case Missing::kNotSupported:
      if (!offered) return "gpuward has no source for it on this GPU's driver.";
      return metric.needs.empty() || !TraitsOf(gpu.vendor).uses_nvml
                 ? "The driver does not offer it on this GPU."
                 : std::string(metric.needs);
    case Missing::kNotPermitted:
      return "The driver reports it only to root, and the agent does not run as root.";
    case Missing::kDisabled:
      return fmt::format("The config has {} under collect.disable.", EnumName(metric.collector));
    case Missing::kSuspended:
      return "The GPU is asleep, and reading it would wake it.";
    case Missing::kStale:
      return "The last value is too old, or the metric is a rate that needs a second sample.";
    case Missing::kError:
      break;
  }
  return "The driver's call failed, or returned an impossible value.";
}

Result<std::vector<const MetricInfo*>> MetricsAbout(const std::string& topic) {
  std::vector<const MetricInfo*> found = MetricsWithDialectName(topic);
  if (!found.empty()) return found;
  if (const MetricInfo* metric = FindMetric(topic)) return std::vector{metric};
  std::vector<std::string_view> keys;
  const auto collector = ParseEnum<Collector>(topic);
  for (const MetricInfo& metric : Catalogue()) {
    if (collector ? metric.collector == collector : metric.key.contains(topic))
      found.push_back(&metric);
    keys.push_back(metric.key);
  }
  if (!found.empty()) return found;
  return BadInput("there is no metric or collector " + Quoted(topic),
                  fmt::format("the nearest is {}; `gpuward explain` lists them all",
                              ClosestMatch(topic, keys)));
}

void WriteOnGpu(JsonWriter& json, const Gpu& gpu, const MetricInfo& metric) {
  const Reading& reading = gpu.sample.readings[metric.id];
  json.Field("index", gpu.index);
  json.Field("uuid", gpu.identity.uuid);
  if (reading) {
    json.Field("value", *reading);
    json.Key("source").TextOrNull(FindMetricNote(gpu, metric.id));
  } else {
    json.Field("missing", EnumName(reading.error()));
    json.Field("why", WhyMissing(gpu, metric, reading.error()));
  }
}

std::string Json(const Node& node, std::span<const MetricInfo* const> metrics,
                 std::string_view note) {
  JsonWriter json;
  json.Object([&] {
    api::WriteHeading(json, node);
    json.Key("note").TextOrNull(note);
    json.Key("collectors").Array(kEnumNames<Collector>, [&](std::string_view name) {
      json.Value(name);
    });
    json.Key("metrics").Objects(metrics, [&](const MetricInfo* metric) {
      json.Field("key", metric->key);
      json.Field("id", static_cast<int>(metric->id));
      json.Key("unit").TextOrNull(UnitOf(*metric));
      json.Field("kind", EnumName(metric->kind));
      json.Field("collector", EnumName(metric->collector));
      json.Field("pace", EnumName(metric->pace));
      json.Field("meaning", metric->meaning);
      json.Field("caveat", metric->caveat);
      json.Key("sources").Object([&] {
        for (const Vendor vendor : kAllValues<Vendor>)
          json.Key(EnumName(vendor)).TextOrNull(DescribeSources(vendor, *metric));
      });
      json.Field("prometheus", PrometheusName(*metric));
      json.Key("dcgm").TextOrNull(metric->dcgm.name);
      json.Key("xpum").TextOrNull(metric->xpum.name);
      for (const NameColumn& column : kNameColumns)
        json.Key(column.key).TextOrNull((metric->*column.member).name);
      json.Key("gpus").Objects(node.gpus, [&](const Gpu& gpu) { WriteOnGpu(json, gpu, *metric); });
    });
  });
  return std::move(json).Finish();
}

std::string Detail(const Node& node, const MetricInfo& metric, const Terminal& terminal) {
  constexpr std::size_t kIndent = 14;
  const auto line = [&](std::string_view label, std::string_view text) {
    return terminal.Wrap(fmt::format("  {:<12}{}", label, text), TextStyle::kNone, kIndent);
  };
  std::string text = "\n" + terminal.Wrap(metric.key, TextStyle::kBold) +
                     line("Meaning", metric.meaning) + line("Caveat", metric.caveat);
  for (const Vendor vendor : kAllValues<Vendor>) {
    const std::string source = DescribeSources(vendor, metric);
    text += line(Upper(EnumName(vendor)), source.empty() ? "No source." : source);
  }
  text += line("Read", fmt::format("{}, by the collector {}", DescribePace(metric),
                                   EnumName(metric.collector)));
  text += line("Prometheus", fmt::format("{} ({})", PrometheusName(metric), EnumName(metric.kind)));
  if (!metric.dcgm.name.empty()) text += line("DCGM", metric.dcgm.name);
  if (!metric.xpum.name.empty()) text += line("XPU Manager", metric.xpum.name);
  for (const NameColumn& column : kNameColumns) {
    const DialectName& name = metric.*column.member;
    if (!name.name.empty()) text += line(column.title, DescribeName(name));
  }

  std::string previous;
  for (const Gpu& gpu : node.gpus) {
    const Reading& reading = gpu.sample.readings[metric.id];
    std::string here = Show(gpu.sample.readings, metric.id);
    if (!reading) {
      const std::string why = WhyMissing(gpu, metric, reading.error());
      here = fmt::format("missing ({}): {}", EnumName(reading.error()),
                         why == previous ? "for the same reason" : why);
      previous = why;
    } else if (const std::string_view note = FindMetricNote(gpu, metric.id); !note.empty()) {
      here += fmt::format(". {}", note);
    }
    if (const double age = AgeOf(gpu, node.taken_at).value_or(0);
        reading && age >= kMinAgeToShowSeconds) {
      here += fmt::format(" (last read {:.0f} s ago)", age);
    }
    text += line("GPU " + ShowIndex(gpu), here);
  }
  if (node.gpus.empty()) text += line("Here", "No GPU was found; run `gpuward doctor`.");
  return text;
}

std::string Availability(const Node& node, const MetricInfo& metric) {
  std::optional<Missing> reason;
  std::size_t have = 0;
  for (const Gpu& gpu : node.gpus) {
    const Reading& reading = gpu.sample.readings[metric.id];
    reading ? void(++have) : void(reason = reading.error());
  }
  if (have == 0) return std::string(reason ? EnumName(*reason) : "no GPU");
  return reason ? fmt::format("{} of {} GPUs", have, node.gpus.size()) : "yes";
}

std::string Overview(const Node& node, const Terminal& terminal) {
  TextTable table({{"COLLECTOR"}, {"METRIC"}, {"HERE"}, {"MEANING", false, 1, 24}});
  for (const Collector collector : kAllValues<Collector>) {
    std::string name(EnumName(collector));
    for (const MetricInfo& metric : Catalogue()) {
      if (metric.collector != collector) continue;
      table.Add({{std::exchange(name, "")},
                 {std::string(metric.key)},
                 {Availability(node, metric)},
                 {std::string(metric.meaning)}});
    }
    if (const std::string_view note = NoteOnCollector(collector); !note.empty())
      table.Add({{name}, {}, {}, {std::string(note)}});
  }
  return table.Render(terminal) + "\n" + terminal.Wrap(kPerCoreNote, TextStyle::kNone, 0) +
         terminal.Wrap(
             "`gpuward explain METRIC` says how a metric is measured, and why it is missing.");
}

}  // namespace

Result<ExitStatus> Explain(const CommonOptions& common, const std::string& topic) {
  std::string key = Upper(topic).starts_with("DCGM_") ? Upper(topic) : Lower(topic);
  std::ranges::replace_if(key, [](char c) { return c == '-' || c == ' '; }, '_');
  std::string_view note = NoteOnTopic(key);
  std::vector<const MetricInfo*> metrics;
  if (AsksForCores(key)) {
    note = kPerCoreNote;
    metrics = {&InfoOf(Metric::kSmActive)};
  } else if (const DerivedName* derived = FindDerivedName(key)) {
    note = derived->meaning;
    for (const Metric source : derived->sources) metrics.push_back(&InfoOf(source));
  } else if (note.empty()) {
    metrics = TRY(MetricsAbout(key));
  }
  const Node node = TRY(ReadSelected(common));
  if (common.json) return Print(Json(node, metrics, topic.empty() ? kPerCoreNote : note));

  Terminal terminal = Terminal::OfStdout();
  std::string text = NodeHeading(node, terminal);
  if (topic.empty()) return Print(text + Overview(node, terminal));
  terminal.columns = std::min(terminal.columns, kReadableWidth);
  if (!note.empty()) text += "\n" + terminal.Wrap(note, TextStyle::kNone, 0);
  for (const MetricInfo* metric : metrics) text += Detail(node, *metric, terminal);
  return Print(text);
}

}  // namespace gpuward::cli
