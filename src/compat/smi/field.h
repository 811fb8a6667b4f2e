// Describes one field of nvidia-smi: its names in the report, the XML and the queries, where its
// value comes from, and which drivers and GPUs have it. These functions keep no state.
#pragma once

#include <variant>

#include "base/enum_names.h"
#include "compat/smi/subject.h"

namespace gpuward::compat::smi {

/// A part of the report that `--display` can select.
enum class Section : std::uint8_t {
  kNone,
  kMemory,
  kUtilization,
  kEcc,
  kTemperature,
  kPower,
  kClock,
  kCompute,
  kPids,
  kPerformance,
  kSupportedClocks,
  kPageRetirement,
  kAccounting,
  kEncoderStats,
  kTargetTemperatures,
  kVoltage,
  kCaptureStats,
  kRowRemapper,
  kResetStatus,
  kGspVersion,
  kPowerSmoothing,
  kPowerProfiles,
};
constexpr auto EnumNamesOf(Section) {
  return NameList("", "MEMORY", "UTILIZATION", "ECC", "TEMPERATURE", "POWER", "CLOCK", "COMPUTE",
                  "PIDS", "PERFORMANCE", "SUPPORTED_CLOCKS", "PAGE_RETIREMENT", "ACCOUNTING",
                  "ENCODER_STATS", "SUPPORTED_GPU_TARGET_TEMP", "VOLTAGE", "FBC_STATS",
                  "ROW_REMAPPER", "RESET_STATUS", "GSP_FIRMWARE_VERSION", "POWER_SMOOTHING",
                  "POWER_PROFILES");
}

/// A kind of GPU, for the fields that only some GPUs have.
enum class GpuKind : std::uint8_t {
  kAny,
  kNvidia,
  kAmpereOrLater,
  kHopper,
  kBlackwellOrLater,
  kEccByLocation,  ///< The GPU is older than Turing, and counts errors for each kind of memory.
  kEccByRam,       ///< The GPU counts errors in SRAM and in DRAM.
  kSramDetails,    ///< The GPU and its driver also tell the kinds of SRAM errors apart.
  kSramTotals,     ///< The GPU counts errors in SRAM, but without those details.
  kEccOn,          ///< ECC is on, or it is not known whether it is.
  kMargins,        ///< The GPU gives its temperature limits as margins, which are called T.Limit.
  kThresholds,     ///< The GPU gives its temperature limits as temperatures.
  kInRack,         ///< The GPU is in a rack of NVLinks, such as NVL72.
  kOnMultiGpuBoard,
  kVgpuHost,
  kPowerSmoothing,
};

bool IsOfKind(const Subject& subject, GpuKind kind);

/// How a number is shown. A text is shown as it is.
struct Format {
  const char* suffix = "";  ///< What follows the number in the report and the XML.
  const char* unit = "";    ///< The unit in a query.
  double scale = 1;
  std::uint8_t decimals = 0;
  const char* words = nullptr;  ///< If the number is a code, its words from 0 on, with `|` between.
  std::string (*custom)(double) = nullptr;  ///< Replaces the scale and the decimals.
  bool prefix_in_xml = true;                ///< False if the XML leaves out the leading "0x".
};

inline constexpr Format kPlain;

// These are the sources of a field, besides a metric, a property and a function.

/// The field has no value, and heads the deeper fields that follow it.
struct Heading {};
/// The field's value is the text that `gpuward_text` has under this key.
struct TextKey {
  const char* key;
};
/// GPUs of this kind may have the value, but gpuward does not read it. Other GPUs do not have it.
struct Unread {
  GpuKind kind = GpuKind::kNvidia;
};
/// The field's value is one kind of memory's part of the ECC errors that `total` counts.
struct EccErrorsAt {
  nvml::MemoryLocation location;
  Metric total;
};
/// The field's value is a group of bits in the mask of the fabric's health.
struct FabricHealthBits {
  std::uint8_t shift;
  std::uint8_t width = 2;
};
/// The field is a heading whose deeper fields are repeated for each item of a list.
struct ForEachItem {
  SubjectList (*list)(const Subject&);
};
/// The field is a heading, under which the report summarizes the recent values of a metric.
struct SampleSummary {
  Metric metric;
};

using Source =
    std::variant<Heading, Metric, Property, TextKey, Unread, EccErrorsAt, FabricHealthBits,
                 ForEachItem, SampleSummary, FieldValue (*)(const Subject&)>;

/// A row of a table of fields. The rows that follow it with a greater depth are its children. If a
/// row has both children and a value, the value only decides whether N/A replaces the children.
struct Field {
  int depth;
  const char* label;  ///< The name in the report of `-q`, or null.
  const char* tag;    ///< The name in the XML, or null.
  Source source = Heading{};
  const Format& format = kPlain;
  const char* names = nullptr;  ///< The name in a query and its aliases, with spaces between.

  // Use the functions below to set these members. Queries obey only `deprecated_since`.
  DriverRelease since = {};
  std::uint16_t until = UINT16_MAX;
  std::uint16_t deprecated_since = UINT16_MAX;
  GpuKind listed_for = GpuKind::kAny;
  GpuKind available_for = GpuKind::kAny;
  Section section = Section::kNone;
  bool on_request = false;

  /// Returns a copy in which one member is changed.
  template <typename Member>
  constexpr Field With(Member Field::* member, Member value) const {
    Field changed = *this;
    changed.*member = value;
    return changed;
  }
  /// The report has the field from this release on.
  constexpr Field Since(std::uint16_t branch, std::uint16_t update = 0) const {
    return With(&Field::since, {branch, update});
  }
  /// The report has the field only in earlier releases than this one.
  constexpr Field Until(std::uint16_t branch) const { return With(&Field::until, branch); }
  /// From this release on, the field says that it is deprecated.
  constexpr Field Deprecated(std::uint16_t branch) const {
    return With(&Field::deprecated_since, branch);
  }
  /// The report has the field only for GPUs of this kind.
  constexpr Field For(GpuKind kind) const { return With(&Field::listed_for, kind); }
  /// The report shows N/A unless the GPU is of this kind.
  constexpr Field Needs(GpuKind kind) const { return With(&Field::available_for, kind); }
  /// `--display` selects the field, whose depth is 0, with this section.
  constexpr Field In(Section part) const { return With(&Field::section, part); }
  /// Works like `In`, but the report of `-q` has the field only if `--display` selects it.
  constexpr Field OnlyIn(Section part) const { return In(part).With(&Field::on_request, true); }
};

/// A field's value as it is shown.
struct ShownValue {
  std::string text;
  bool absent = false;  ///< The text says why there is no value, and takes no unit.
};

/// Reads and formats the value of a field that is not a heading.
ShownValue Show(const Field& field, const Subject& subject);

}  // namespace gpuward::compat::smi
