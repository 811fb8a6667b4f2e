#include "cli/render/units.h"

#include <fmt/core.h>

#include "base/formats/json_writer.h"

namespace gpuward::cli {
namespace {

constexpr double kKibi = 1024;
constexpr double kMebi = kKibi * kKibi;
constexpr double kGibi = kMebi * kKibi;

}  // namespace

std::string Show(const Readings& readings, Metric metric) {
  return readings[metric] ? Show(*readings[metric], metric) : "-";
}

std::string Show(double value, Metric metric) {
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

std::string ShowFraction(const Readings& readings, Metric part, Metric whole) {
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

std::string ShowEnergy(double joules) {
  if (joules < 3600) return fmt::format("{:.0f} J", joules);
  return joules < 3.6e6 ? fmt::format("{:.2f} Wh", joules / 3600)
                        : fmt::format("{:.2f} kWh", joules / 3.6e6);
}

}  // namespace gpuward::cli
