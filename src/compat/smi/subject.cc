#include "compat/smi/subject.h"

#include <utility>

#include "base/text/unicode.h"
#include "compat/smi/cell_text.h"
#include "library/list_parsing.h"
#include "library/stored_tables.h"

namespace gpuward::compat::smi {
namespace {

int CapabilityOf(const gpuward_device& device) {
  if (!IsNvidia(device)) return 0;
  std::string_view text = gpuward_text(&device, "compute_capability");
  const int major = library::LeadingNumber(library::ConsumeUntil(text, '.'));
  return major < 0 ? INT32_MAX : 10 * major + std::max(library::LeadingNumber(text), 0);
}

/// Returns why the agent has not read what describes the GPU, or `otherwise` if it has.
std::string_view ReasonForSilence(const gpuward_device& device, std::string_view otherwise) {
  // The agent reads a GPU's description together with its settings.
  const gpuward_status status = ValueOf(device, Metric::kPersistenceEnabled).status;
  return status == GPUWARD_OK || status == GPUWARD_NOT_SUPPORTED ? otherwise
                                                                 : ReasonFor(device, status);
}

}  // namespace

NodeContext::NodeContext(const DeviceListing& of) : listing(of), release(ReleaseOf(of)) {
  clock_gettime(CLOCK_REALTIME, &now);
}

std::string NodeContext::Version(const char* key) const {
  return PrintableText(listing.Version(key)).value_or("Not Found");
}

Subject::Subject(const NodeContext& context, const ListingEntry& entry)
    : node(&context),
      device(entry.device),
      index(entry.index),
      capability(CapabilityOf(*entry.device)) {}

std::string_view ReasonFor(const gpuward_device& device, gpuward_status status) {
  if (status == GPUWARD_OK) return {};
  if (IsLost(device)) return "GPU is lost";
  switch (status) {
    case GPUWARD_NOT_SUPPORTED:
      return kNotAvailable;
    case GPUWARD_NOT_PERMITTED:
      return "Insufficient Permissions";
    case GPUWARD_DISABLED:
      return "Not Collected";
    case GPUWARD_SUSPENDED:
      return "GPU is suspended";
    default:
      return kUnknownError;
  }
}

FieldValue Read(const Subject& subject, Metric metric) {
  const gpuward_device& device = *subject.device;
  const gpuward_reading reading = ValueOf(device, metric);
  if (reading.status == GPUWARD_NOT_SUPPORTED) {
    // An older agent does not know the newest metrics.
    const fb::Sample* sample = library::StoredSample(device);
    const fb::Readings* readings = sample ? sample->readings() : nullptr;
    const auto* known = readings ? readings->missing() : nullptr;
    if (known == nullptr || std::to_underlying(metric) >= known->size()) return NoValue(kNotRead);
  }
  return {.number = reading.value, .absent = ReasonFor(device, reading.status)};
}

FieldValue Read(const Subject& subject, Property property) {
  const gpuward_device& device = *subject.device;
  if (IsNvidia(device) && library::StoredNvidiaDetails(device) == nullptr)
    return NoValue(ReasonForSilence(device, kNotRead));
  const gpuward_reading reading = library::ReadProperty(device, property);
  return {.number = reading.value, .absent = ReasonFor(device, reading.status)};
}

FieldValue TextOrReason(const Subject& subject, const char* text) {
  if (*text == '\0') return NoValue(ReasonForSilence(*subject.device, kNotAvailable));
  return {.text = Printable(text)};
}

}  // namespace gpuward::compat::smi
