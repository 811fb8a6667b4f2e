#include "cli/commands/metric_reference.h"

#include <vector>

#include "base/text/strings.h"
#include "cli/commands/commands.h"
#include "cli/render/terminal.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::cli {
namespace {

/// Each different way in which the vendor's GPUs measure it, after the names of those that do so.
std::vector<std::pair<std::string, std::string_view>> SourcesOn(Vendor vendor,
                                                                const MetricInfo& metric) {
  std::vector<std::pair<std::string, std::string_view>> sources;
  for (const Interface interface : kAll<Interface>) {
    const std::string_view source = metric.SourceIn(interface);
    if (VendorOf(interface) != vendor || source.empty()) continue;
    if (!sources.empty() && sources.back().second == source) {
      sources.back().first += fmt::format(", {}", Word(interface));
    } else {
      sources.emplace_back(Word(interface), source);
    }
  }
  return sources;
}

std::string MarkdownRow(const MetricInfo& metric) {
  std::vector<std::string> sources;
  for (const Vendor vendor : kAll<Vendor>) {
    for (const auto& [names, source] : SourcesOn(vendor, metric)) {
      sources.emplace_back(Trim(fmt::format("**{}**: {} {}", names, source,
                                            vendor == Vendor::kNvidia ? metric.needs : "")));
    }
  }
  return fmt::format("| `{}`{}{} | {}, {} | {} {} | {} | {} |\n", metric.key,
                     metric.AppliesTo(Level::kPartition) ? " P" : "", metric.per_tile ? " T" : "",
                     Word(metric.kind), Word(metric.pace), metric.meaning, metric.caveat,
                     Join(sources, "<br>"),
                     Trim(fmt::format("{} {}", metric.dcgm.name, metric.xpum.name)));
}

}  // namespace

std::string SourceOn(Vendor vendor, const MetricInfo& metric) {
  std::vector<std::string> texts;
  for (const auto& [names, source] : SourcesOn(vendor, metric)) {
    texts.push_back(vendor == Vendor::kIntel ? fmt::format("{}: {}", names, source)
                                             : std::string(source));
  }
  return Join(texts, " ");
}

Result<ExitStatus> ExplainInMarkdown() {
  const Terminal page{.columns = kReadableWidth};
  std::string text = "# Metrics\n\n" +
                     page.Wrap(
                         "`gpuward explain --markdown` makes this page from the catalogue. A key "
                         "is what JSON has under `metrics`; "
                         "[prometheus.md](prometheus.md) gives its name there. Each heading is a "
                         "collector that `collect.disable` can switch off. "
                         "Keys marked P are also given for each partition, and those marked T for "
                         "each tile. A source that is named here may still be missing on one GPU "
                         "or kernel: `gpuward explain KEY` says why.",
                         Tint::kNone, 0) +
                     "\n" + page.Wrap(kPerCore, Tint::kNone, 0);
  for (const Collector collector : kAll<Collector>) {
    text += fmt::format("\n## {}\n\n", Word(collector));
    if (collector == Collector::kTopology) {
      text += fmt::format("{}.\n", kTopologyCollector);
      continue;
    }
    text += "| Key | Kind, pace | Meaning | Given by | In the dialects |\n|---|---|---|---|---|\n";
    for (const MetricInfo& metric : Catalogue()) {
      if (metric.collector == collector) text += MarkdownRow(metric);
    }
  }
  text += "\n## Only in the dcgm dialect\n\n| DCGM name | Meaning |\n|---|---|\n";
  for (const DcgmField& field : DcgmFields()) {
    if (!field.metric)
      text += fmt::format("| {} | {}{} |\n", field.dcgm.name, field.meaning,
                          field.text ? " A label." : "");
  }
  return Print(text);
}

}  // namespace gpuward::cli
