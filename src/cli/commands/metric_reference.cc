#include "cli/commands/metric_reference.h"

#include <algorithm>
#include <vector>

#include "base/text/strings.h"
#include "cli/commands/commands.h"
#include "cli/render/terminal.h"
#include "model/catalogue/dcgm.h"
#include "model/catalogue/dialect_names.h"

namespace gpuward::cli {
namespace {

/// Returns each distinct source of the metric on the vendor's GPUs, paired with the names of the
/// interfaces that use that source.
std::vector<std::pair<std::string, std::string_view>> DistinctSources(Vendor vendor,
                                                                      const MetricInfo& metric) {
  std::vector<std::pair<std::string, std::string_view>> sources;
  for (const DriverInterface interface : kAllValues<DriverInterface>) {
    const std::string_view source = metric.SourceIn(interface);
    if (VendorOf(interface) != vendor || source.empty()) continue;
    if (!sources.empty() && sources.back().second == source) {
      sources.back().first += fmt::format(", {}", EnumName(interface));
    } else {
      sources.emplace_back(EnumName(interface), source);
    }
  }
  return sources;
}

std::string OtherNames(const MetricInfo& metric) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view system, std::string_view name) {
    if (!name.empty()) names.push_back(fmt::format("{}: `{}`", system, name));
  };
  add("dcgm", metric.dcgm.name);
  add("xpum", metric.xpum.name);
  for (const NameColumn& column : kNameColumns)
    add(column.key, DescribeName(metric.*column.member));
  return Join(names, "<br>");
}

std::string MarkdownRow(const MetricInfo& metric) {
  std::vector<std::string> sources;
  for (const Vendor vendor : kAllValues<Vendor>) {
    for (const auto& [names, source] : DistinctSources(vendor, metric)) {
      sources.emplace_back(Trim(fmt::format("**{}**: {} {}", names, source,
                                            TraitsOf(vendor).uses_nvml ? metric.needs : "")));
    }
  }
  return fmt::format("| `{}`{}{} | {}, {} | {} {} | {} | {} |\n", metric.key,
                     metric.AppliesTo(DeviceLevel::kPartition) ? " P" : "",
                     metric.per_tile ? " T" : "", EnumName(metric.kind), DescribePace(metric),
                     metric.meaning, metric.caveat, Join(sources, "<br>"), OtherNames(metric));
}

std::string DerivedRow(const DerivedName& derived) {
  std::vector<std::string> keys;
  keys.reserve(derived.sources.size());
  for (const Metric source : derived.sources)
    keys.push_back(fmt::format("`{}`", InfoOf(source).key));
  return fmt::format("| {} | `{}` | {} | {} |\n", derived.dialect, derived.name, derived.meaning,
                     Join(keys, ", "));
}

/// Fields that differ only in a link, a word of a mask or the kind of an ECC error share a row.
std::string DcgmOnlyRows() {
  std::string text;
  const std::span<const DcgmField> fields = DcgmFields();
  for (std::size_t first = 0, last = 0; first < fields.size(); first = ++last) {
    const DcgmField& field = fields[first];
    if (field.metric) continue;
    while (last + 1 < fields.size() && fields[last + 1].meaning == field.meaning) ++last;
    const bool is_of_port = field.level == DcgmLevel::kPort;
    text += fmt::format("| {}{}{} | {}{}{} |\n", field.dcgm.name, last > first ? " to " : "",
                        last > first ? fields[last].dcgm.name : "", field.meaning,
                        field.IsText() ? " It is exported as a label." : "",
                        is_of_port ? " Each link has a series." : "");
  }
  return text;
}

}  // namespace

std::string DescribeSources(Vendor vendor, const MetricInfo& metric) {
  const bool has_several_interfaces =
      std::ranges::count(kAllValues<DriverInterface>, vendor,
                         [](DriverInterface i) { return VendorOf(i); }) > 1;
  std::vector<std::string> texts;
  for (const auto& [names, source] : DistinctSources(vendor, metric)) {
    texts.push_back(has_several_interfaces ? fmt::format("{}: {}", names, source)
                                           : std::string(source));
  }
  return Join(texts, " ");
}

Result<ExitStatus> ExplainInMarkdown() {
  const Terminal page{.columns = kReadableWidth};
  std::string text =
      "# Metrics\n\n" +
      page.Wrap(
          "`gpuward explain --markdown` generates this page from the catalogue of metrics. A "
          "metric's key "
          "is its name under `metrics` in JSON, and [prometheus.md](prometheus.md) says how the "
          "key becomes "
          "a Prometheus name. Each heading names a collector, which you can switch off with "
          "`collect.disable`. A key marked P is also reported for each partition, and a key marked "
          "T for each "
          "tile. A source that is listed here may still be missing on a particular GPU or kernel. "
          "In that "
          "case `gpuward explain KEY` says why.",
          TextStyle::kNone, 0) +
      "\n" + page.Wrap(kPerCoreNote, TextStyle::kNone, 0);
  for (const Collector collector : kAllValues<Collector>) {
    text += fmt::format("\n## {}\n\n", EnumName(collector));
    if (const std::string_view note = NoteOnCollector(collector); !note.empty()) {
      text += fmt::format("{}.\n", note);
      continue;
    }
    text +=
        "| Key | Kind, pace | Meaning | Source | Names in the dialects and in OTLP "
        "|\n|---|---|---|---|---|\n";
    for (const MetricInfo& metric : Catalogue()) {
      if (metric.collector == collector) text += MarkdownRow(metric);
    }
  }
  text += "\n## Only in the dcgm dialect\n\n| DCGM name | Meaning |\n|---|---|\n";
  text += DcgmOnlyRows();
  text +=
      "\n## Only in other dialects and in OTLP\n\n| Dialect | Name | Meaning | Computed from "
      "|\n|---|---|---|---|\n";
  for (const DerivedName& derived : DerivedNames()) text += DerivedRow(derived);
  return Print(text);
}

}  // namespace gpuward::cli
