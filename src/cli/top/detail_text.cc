#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/top/charts.h"
#include "cli/top/panes.h"
#include "control/node_text.h"

namespace gpuward::cli::top {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Builds the lines of text on a device's detail page.
class DetailBuilder {
 public:
  explicit DetailBuilder(int width) : width_(width) {}

  /// Adds a label and its text, which is wrapped over as many lines as it needs.
  void AddField(std::string_view label, std::string_view text, GlyphStyle style = {}) {
    constexpr int kIndent = 16;
    if (text.empty()) return;
    for (const std::string& line : Wrapped(text, width_ - kIndent - 1))
      lines_.push_back({{1, std::string(std::exchange(label, "")), kFaint},
                        {kIndent, std::string(Trim(line)), style}});
  }

  /// Adds the pairs under a heading, in as many columns as fit.
  void AddTable(std::string_view heading, const Pairs& pairs) {
    if (pairs.empty()) return;
    AddBlankLine();
    lines_.push_back({{1, std::string(heading), kStrong}});
    const int per_line = std::max(width_ / 40, 1);
    const int width = width_ / per_line;
    const int down = (static_cast<int>(pairs.size()) + per_line - 1) / per_line;
    const std::size_t first = lines_.size();
    lines_.resize(first + down);
    for (int i = 0; const auto& [key, value] : pairs) {
      const int x = 1 + i / down * width;
      const int value_width = std::min(WidthOf(value), width - 4);
      StyledLine& line = lines_[first + i++ % down];
      line.push_back({x, TruncateToWidth(key, width - 3 - value_width), kFaint});
      line.push_back({x + width - 2 - value_width, TruncateToWidth(Printable(value), value_width)});
    }
  }

  void AddBlankLine() { lines_.emplace_back(); }
  std::vector<StyledLine> Finish() && { return std::move(lines_); }

 private:
  int width_;
  std::vector<StyledLine> lines_;
};

void AddHealth(DetailBuilder& details, const Gpu& gpu) {
  for (const std::vector<HealthReason>* reasons : {&gpu.reasons, &gpu.notices}) {
    for (const HealthReason& reason : *reasons) {
      const bool notice = reasons == &gpu.notices;
      details.AddField(notice ? "notice" : EnumName(reason.severity), reason.message,
                       {notice ? Colour::kPlain : ColourOf(reason.severity), !notice});
      details.AddField("what to do", reason.action);
    }
  }
}

void AddIdentity(DetailBuilder& details, const Node& node, const DeviceRow& device) {
  const Gpu& gpu = *device.gpu;
  details.AddField("model", gpu.identity.name);
  details.AddField("UUID", device.Uuid());
  std::vector<std::string> place{gpu.identity.pci_address, gpu.identity.pci_id};
  if (const auto numa = gpu.sample.topology.numa_node)
    place.push_back(fmt::format("NUMA node {}", *numa));
  std::erase(place, "");
  details.AddField("PCI", Join(place, ", "));
  details.AddField("driver",
                   fmt::format("{} {}", EnumName(gpu.vendor), DriverVersionOf(node, gpu.vendor)));
}

void AddUsers(DetailBuilder& details, const DeviceRow& device) {
  const Gpu& gpu = *device.gpu;
  const auto here = [&](const std::string& uuid) {
    return !device.partition || uuid == device.partition->uuid;
  };
  for (const Claim& claim : gpu.claims) {
    if (here(claim.partition_uuid))
      details.AddField("claimed by", ShowOwner(claim.owner), {Colour::kMagenta});
  }
  for (const Process& process : gpu.sample.processes) {
    if (!here(process.partition_uuid)) continue;
    std::vector<std::string> facts{fmt::format("{} {}", process.pid, process.name), process.user,
                                   process.memory_used_bytes.transform(ShowBytes).value_or(""),
                                   OwnersOf(process)};
    std::erase(facts, "");
    details.AddField("process", Join(facts, ", "));
  }
}

Pairs EnginesOf(const Gpu& gpu) {
  Pairs engines;
  for (const Engine& engine : gpu.sample.engines) {
    std::string name(EnumName(engine.kind));
    if (engine.instance) name += fmt::format(" {}", *engine.instance);
    if (engine.tile) name += fmt::format(", tile {}", *engine.tile);
    engines.emplace_back(name, ShowRatio(engine.utilization_ratio));
  }
  return engines;
}

void AddReadings(DetailBuilder& details, const Readings& readings) {
  Pairs present;
  std::array<std::vector<std::string_view>, kEnumNames<Missing>.size()> missing;
  for (const MetricInfo& metric : Catalogue()) {
    const Reading& reading = readings[metric.id];
    if (reading) {
      // The key is shown without its unit, because the value includes the unit.
      const std::string_view unit = UnitOf(metric);
      const std::size_t cut = unit.empty() || unit == "rpm" ? 0 : unit.size() + 1;
      present.emplace_back(metric.key.substr(0, metric.key.size() - cut),
                           Show(*reading, metric.id));
    } else if (reading.error() != Missing::kNotSupported) {
      missing[static_cast<std::size_t>(reading.error())].push_back(metric.key);
    }
  }
  details.AddTable("Readings", present);
  for (const Missing reason : kAllValues<Missing>) {
    const auto& keys = missing[static_cast<std::size_t>(reason)];
    if (keys.empty()) continue;
    details.AddBlankLine();
    details.AddField(EnumName(reason), Join(keys, ", "), kFaint);
  }
}

}  // namespace

std::vector<StyledLine> DetailText(const Node& node, const DeviceRow& device, int width) {
  const Gpu& gpu = *device.gpu;
  DetailBuilder details(width);
  AddHealth(details, gpu);
  if (IsUp(gpu)) {
    std::string state = fmt::format(
        "{}, {}", EnumName(gpu.health),
        StateOf(device.partition ? device.partition->allocation : gpu.allocation, node.drain));
    if (gpu.sample.compute_mode)
      state.append(", compute mode ").append(EnumName(*gpu.sample.compute_mode));
    details.AddField("state", state + (gpu.sample.suspended ? ", asleep" : ""));
  }
  AddIdentity(details, node, device);
  AddUsers(details, device);
  AddReadings(details, device.Values());
  if (device.IsGpu()) details.AddTable("Engines", EnginesOf(gpu));
  Pairs attributes;
  for (const auto& [key, value] :
       device.partition ? device.partition->attributes : gpu.sample.attributes)
    attributes.emplace_back(Printable(key), value);
  details.AddTable("Attributes", attributes);
  return std::move(details).Finish();
}

}  // namespace gpuward::cli::top
