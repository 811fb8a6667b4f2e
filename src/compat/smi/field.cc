#include "compat/smi/field.h"

#include <fmt/core.h>

#include "library/list_parsing.h"
#include "library/stored_tables.h"

namespace gpuward::compat::smi {
namespace {

// These are values of `Subject::capability`.
constexpr int kTuring = 75;
constexpr int kAmpere = 80;
constexpr int kAda = 89;
constexpr int kHopper = 90;
constexpr int kBlackwell = 100;

bool HasSramDetails(const Subject& subject) {
  const DriverRelease release = subject.node->release;
  return subject.capability >= kAmpere &&
         (release.branch >= 550 || (release.branch == 535 && release.update >= 161));
}

/// Returns true if the property has this value, or if its value is missing but could be this one.
bool MayBe(const Subject& subject, Property property, double wanted) {
  const FieldValue value = Read(subject, property);
  return value.absent.empty() ? value.number == wanted : value.absent != kNotAvailable;
}

flatbuffers::Optional<double> CountIn(const fb::LocationErrors& errors, Metric total) {
  switch (total) {
    case Metric::kEccCorrectedVolatile:
      return errors.corrected_volatile();
    case Metric::kEccCorrectedAggregate:
      return errors.corrected_aggregate();
    case Metric::kEccUncorrectedVolatile:
      return errors.uncorrected_volatile();
    default:
      return errors.uncorrected_aggregate();
  }
}

struct SourceReader {
  const Subject& subject;

  FieldValue operator()(Heading) const { return {}; }
  FieldValue operator()(ForEachItem) const { return {}; }
  FieldValue operator()(Metric metric) const { return Read(subject, metric); }
  FieldValue operator()(SampleSummary samples) const { return Read(subject, samples.metric); }
  FieldValue operator()(Property property) const { return Read(subject, property); }
  FieldValue operator()(FieldValue (*function)(const Subject&)) const { return function(subject); }

  FieldValue operator()(TextKey text) const {
    return TextOrReason(subject, gpuward_text(subject.device, text.key));
  }

  FieldValue operator()(Unread unread) const {
    return NoValue(IsOfKind(subject, unread.kind) ? kNotRead : kNotAvailable);
  }

  FieldValue operator()(EccErrorsAt at) const {
    if (!IsOfKind(subject, GpuKind::kEccByLocation)) return NoValue(kNotAvailable);
    if (FieldValue total = Read(subject, at.total); !total.absent.empty()) return total;
    const fb::NvidiaDetails* details = library::StoredNvidiaDetails(*subject.device);
    if (details == nullptr) return NoValue(kNotRead);
    if (details->location_errors() == nullptr) return NoValue(kNotAvailable);
    for (const fb::LocationErrors* errors : *details->location_errors()) {
      const auto count = CountIn(*errors, at.total);
      if (errors->location() == std::to_underlying(at.location) && count) return {*count};
    }
    return NoValue(kNotAvailable);
  }

  FieldValue operator()(FabricHealthBits bits) const {
    FieldValue mask = Read(subject, Metric::kFabricHealthMask);
    mask.number = std::fmod(std::floor(std::ldexp(mask.number, -bits.shift)), 1 << bits.width);
    return mask;
  }
};

std::string_view WordFor(double code, std::string_view words) {
  for (int next = 0; !words.empty(); ++next) {
    const std::string_view word = library::ConsumeUntil(words, '|');
    if (code == next) return word;
  }
  return "Unknown";
}

}  // namespace

bool IsOfKind(const Subject& subject, GpuKind kind) {
  const int capability = subject.capability;
  switch (kind) {
    case GpuKind::kAny:
      return true;
    case GpuKind::kNvidia:
      return capability > 0;
    case GpuKind::kAmpereOrLater:
      return capability >= kAmpere;
    case GpuKind::kHopper:
      return capability == kHopper || capability == INT32_MAX;
    case GpuKind::kBlackwellOrLater:
      return capability >= kBlackwell;
    case GpuKind::kEccByLocation:
      return capability > 0 && capability < kTuring;
    case GpuKind::kEccByRam:
      return !IsOfKind(subject, GpuKind::kEccByLocation);
    case GpuKind::kSramDetails:
      return HasSramDetails(subject);
    case GpuKind::kSramTotals:
      return IsOfKind(subject, GpuKind::kEccByRam) && !HasSramDetails(subject);
    case GpuKind::kEccOn: {
      const FieldValue enabled = Read(subject, Metric::kEccEnabled);
      return enabled.number != 0 && enabled.absent != kNotAvailable;
    }
    case GpuKind::kMargins:
      return capability >= kAda &&
             library::ReadProperty(*subject.device, Property::kShutdownMargin).status !=
                 GPUWARD_NOT_SUPPORTED;
    case GpuKind::kThresholds:
      return !IsOfKind(subject, GpuKind::kMargins);
    case GpuKind::kInRack:
      return SourceReader{subject}(TextKey{kChassisSerialKey}).absent != kNotAvailable;
    case GpuKind::kOnMultiGpuBoard:
      return MayBe(subject, Property::kOnMultiGpuBoard, 1);
    case GpuKind::kVgpuHost:
      return MayBe(subject, Property::kVirtualizationMode, 3);
    case GpuKind::kPowerSmoothing:
      return Read(subject, Property::kPowerSmoothing).absent != kNotAvailable;
  }
  return false;
}

ShownValue Show(const Field& field, const Subject& subject) {
  if (subject.node->release.branch >= field.deprecated_since)
    return {std::string(kDeprecated), true};
  FieldValue value = std::visit(SourceReader{subject}, field.source);
  if (!value.absent.empty()) return {std::string(value.absent), true};
  if (std::isnan(value.number)) return {std::move(value.text)};

  const Format& format = field.format;
  if (format.words == nullptr && format.custom == nullptr)
    return {fmt::format("{:.{}f}", value.number * format.scale, format.decimals)};
  const std::string text = format.custom ? format.custom(value.number)
                                         : std::string(WordFor(value.number, format.words));
  return {text, text == kNotAvailable};
}

}  // namespace gpuward::compat::smi
