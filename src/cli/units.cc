#include "cli/units.h"

#include <fmt/core.h>

#include "base/json_writer.h"

namespace gpuward::cli {
namespace {

constexpr double kKibi = 1024;
constexpr double kMebi = kKibi * kKibi;
constexpr double kGibi = kMebi * kKibi;

}  // namespace

std::string Show(const Readings& readings, Metric metric) {
  if (!readings[metric]) return "-";
  const double value = *readings[metric];
  const std::string_view unit = UnitOf(InfoOf(metric));
  if (unit == "ratio") return ShowRatio(value);
  if (unit == "bytes") return ShowBytes(value);
  if (unit == "bytes_per_second") return ShowBytes(value) + "/s";
  if (unit == "celsius") return fmt::format("{:.0f}C", value);
  if (unit == "watts") return fmt::format("{:.0f} W", value);
  if (unit == "joules") return fmt::format("{:.3f} kWh", value / 3.6e6);
  if (unit == "hertz") return fmt::format("{:.0f} MHz", value / 1e6);
  if (unit == "rpm") return fmt::format("{:.0f} rpm", value);
  if (unit == "seconds") return fmt::format("{:.1f} s", value);
  std::string text;
  AppendNumber(text, value);
  return text;
}

std::string ShowShare(const Readings& readings, Metric part, Metric whole) {
  if (!readings[part] || !readings[whole]) return Show(readings, part);
  if (UnitOf(InfoOf(part)) != "bytes")
    return fmt::format("{:.0f}/{}", *readings[part], Show(readings, whole));
  return fmt::format("{:.1f}/{:.1f} GiB", *readings[part] / kGibi, *readings[whole] / kGibi);
}

std::string ShowBytes(double bytes) {
  if (bytes >= kGibi) return fmt::format("{:.1f} GiB", bytes / kGibi);
  if (bytes >= kMebi) return fmt::format("{:.0f} MiB", bytes / kMebi);
  return fmt::format("{:.0f} KiB", bytes / kKibi);
}

std::string ShowRatio(double ratio) { return fmt::format("{:.0f}%", ratio * 100); }

}  // namespace gpuward::cli
