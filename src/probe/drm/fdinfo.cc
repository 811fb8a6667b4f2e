#include "probe/drm/fdinfo.h"

#include <algorithm>

#include "base/text/strings.h"
#include "host/sysfs.h"

namespace gpuward::probe::drm {
namespace {

using Counts = std::map<std::string, std::uint64_t>;

/// The bytes in each memory region, for each prefix in `kMemoryKeys`. The most accurate prefix
/// comes first.
using Regions = std::array<std::map<std::string_view, double>, 3>;
constexpr std::array<std::string_view, 3> kMemoryKeys{"resident-", "memory-", "total-"};

std::optional<double> ParseBytes(std::uint64_t number, std::string_view unit) {
  const auto count = static_cast<double>(number);
  if (unit.empty()) return count;
  if (unit == "KiB") return count * 0x1p10;
  return unit == "MiB" ? std::optional(count * 0x1p20) : std::nullopt;
}

std::optional<double> MemoryIn(const Regions& regions) {
  for (const bool own : {true, false}) {
    for (const auto& way : regions) {
      std::optional<double> sum;
      for (const auto& [region, bytes] : way) {
        if ((region.starts_with("vram") || region.starts_with("local")) == own)
          sum = sum.value_or(0) + bytes;
      }
      if (sum) return sum;
    }
  }
  return std::nullopt;
}

/// The numbers in one fdinfo file, grouped by their meaning.
struct FdinfoNumbers {
  void Add(std::string_view key, std::uint64_t number, std::string_view unit) {
    const auto consume_prefix = [&](std::string_view prefix) {
      const bool matches = key.starts_with(prefix);
      if (matches) key.remove_prefix(prefix.size());
      return matches;
    };
    if (key == "client-id") {
      id = number;
    } else if (consume_prefix("engine-capacity-")) {
      capacities[std::string(key)] = number;
    } else if (consume_prefix("engine-")) {
      // amdgpu gives two of its blocks the same name.
      if (unit == "ns") nanoseconds[std::string(key)] += number;
    } else if (consume_prefix("cycles-")) {
      busy_cycles[std::string(key)] = number;
    } else if (consume_prefix("total-cycles-")) {
      all_cycles[std::string(key)] = number;
    } else if (const auto bytes = ParseBytes(number, unit)) {
      const auto* way = std::ranges::find_if(kMemoryKeys, consume_prefix);
      if (way != kMemoryKeys.end()) regions[way - kMemoryKeys.begin()][key] = *bytes;
    }
  }

  std::optional<std::uint64_t> id;
  Counts capacities;
  Counts nanoseconds;
  Counts busy_cycles;
  Counts all_cycles;
  Regions regions;
};

}  // namespace

bool DrmClient::HasWorked() const {
  return std::ranges::any_of(engines, [](const auto& entry) { return entry.second.busy > 0; });
}

std::optional<DrmClient> ParseFdinfo(std::string_view text) {
  DrmClient client;
  FdinfoNumbers entries;
  for (const std::string_view line : Split(AttributeText(text), '\n')) {
    const std::size_t colon = line.find(':');
    if (!line.starts_with("drm-") || colon == std::string_view::npos) continue;
    const std::string_view key = line.substr(4, colon - 4);
    const std::string_view value = Trim(line.substr(colon + 1));
    if (key == "pdev") client.pci_address = Lower(value);

    const std::size_t space = std::min(value.find_first_of(" \t"), value.size());
    const std::optional<std::uint64_t> number = ParseUnsigned(value.substr(0, space));
    if (number && *number != UINT64_MAX) entries.Add(key, *number, Trim(value.substr(space)));
  }
  if (!entries.id) return std::nullopt;

  for (const auto& [name, busy] : entries.nanoseconds) client.engines[name] = {busy};
  for (const auto& [name, busy] : entries.busy_cycles) {
    if (entries.all_cycles.contains(name)) client.engines[name] = {busy, entries.all_cycles[name]};
  }
  for (auto& [name, engine] : client.engines)
    engine.capacity = std::max<std::uint64_t>(entries.capacities[name], 1);
  client.id = *entries.id;
  client.memory_bytes = MemoryIn(entries.regions);
  return client;
}

}  // namespace gpuward::probe::drm
