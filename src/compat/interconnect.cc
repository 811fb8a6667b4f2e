#include "compat/interconnect.h"

#include <algorithm>

#include "library/list_parsing.h"
#include "library/stored_tables.h"
#include "model/gpu.h"

namespace gpuward::compat {
namespace {

using nvml::TopologyLevel;

std::string_view ViewOf(const flatbuffers::String* text) { return text ? text->c_str() : ""; }

const gpuward_device* GpuOf(const gpuward_device& device) {
  return device.parent ? device.parent : &device;
}

/// Returns the NVLinks that are up. Returns null if the GPU has none, or they are out of date.
const flatbuffers::Vector<flatbuffers::Offset<fb::Link>>* LinksOf(const gpuward_device& device) {
  const fb::Sample* sample = library::StoredSample(device);
  const bool is_current = ValueOf(device, Metric::kActiveLinks).status == GPUWARD_OK;
  return sample != nullptr && is_current && IsNvidia(device) ? sample->links() : nullptr;
}

template <typename Wanted>
unsigned CountLinks(const gpuward_device& device, Wanted wanted) {
  const auto* links = LinksOf(device);
  return links ? static_cast<unsigned>(std::count_if(links->begin(), links->end(), wanted)) : 0;
}

/// An agent that does not collect the topology counts the links that are up, but lists none.
bool HasAllLinks(const gpuward_device& device) {
  return ValueOf(device, Metric::kActiveLinks).value ==
         CountLinks(device, [](const fb::Link*) { return true; });
}

const fb::Link* LinkAt(const gpuward_device& device, unsigned port) {
  const auto* links = LinksOf(device);
  if (!links) return nullptr;
  for (const fb::Link* link : *links) {
    if (static_cast<unsigned>(link->port()) == port) return link;
  }
  return nullptr;
}

bool LeadsTo(const fb::Link& link, const gpuward_device& peer) {
  return *peer.pci_address != '\0' && ViewOf(link.remote_pci_address()) == peer.pci_address;
}

unsigned DirectLinks(const gpuward_device& from, const gpuward_device& to) {
  return CountLinks(from, [&](const fb::Link* link) { return LeadsTo(*link, to); });
}

/// Returns the number of a `PcieDistance`.
std::size_t DistanceFrom(const gpuward_device& from, const gpuward_device& to) {
  const fb::Sample* sample = library::StoredSample(from);
  if (sample == nullptr || sample->paths() == nullptr) return 0;
  for (const fb::PciePath* path : *sample->paths()) {
    if (ViewOf(path->peer_uuid()) == GpuOf(to)->uuid) return path->distance();
  }
  return 0;
}

}  // namespace

LinkPorts LinkPortsOf(const gpuward_device& device) {
  if (!IsNvidia(device)) return {GPUWARD_NOT_SUPPORTED, {}};
  const gpuward_reading active = ValueOf(device, Metric::kActiveLinks);
  if (active.status != GPUWARD_OK) return {active.status, {}};
  const fb::NvidiaDetails* details = library::StoredNvidiaDetails(device);
  const auto* ports = details ? details->ports() : nullptr;
  // An agent of an older release counts the links, but does not list their ports.
  if (ports == nullptr || ports->size() == 0) return {GPUWARD_ERROR, {}};
  return {GPUWARD_OK, {ports->data(), ports->size()}};
}

std::optional<bool> IsLinkUp(const gpuward_device& device, unsigned port) {
  if (HasAllLinks(device)) return LinkAt(device, port) != nullptr;
  const double active = ValueOf(device, Metric::kActiveLinks).value;
  if (active == static_cast<double>(LinkPortsOf(device).numbers.size())) return true;
  return std::nullopt;
}

std::optional<LinkEnd> FarEndOf(const gpuward_device& device, unsigned port,
                                const DeviceListing& listing) {
  constexpr nvml::PciInfo kUnseen{{"FFFF:FF:FF.0"},    ~0U, 0xFF, 0xFF, ~0U, ~0U,
                                  {"FFFFFFFF:FF:FF.0"}};
  const fb::Link* link = LinkAt(device, port);
  if (!link) return std::nullopt;
  if (link->to_switch()) return LinkEnd{nvml::LinkPeer::kSwitch, kUnseen};
  if (ViewOf(link->remote_pci_address()).empty()) return std::nullopt;
  for (const ListingEntry& entry : listing.Entries()) {
    if (LeadsTo(*link, *entry.device))
      return LinkEnd{nvml::LinkPeer::kGpu, PciOf(*entry.device).value_or(kUnseen)};
  }
  return LinkEnd{nvml::LinkPeer::kGpu, kUnseen};
}

std::optional<unsigned> SwitchLinksOf(const gpuward_device& device) {
  if (!HasAllLinks(device)) return std::nullopt;
  return CountLinks(device, [](const fb::Link* link) { return link->to_switch(); });
}

unsigned LinksBetween(const gpuward_device& a, const gpuward_device& b) {
  return std::min(DirectLinks(a, b), DirectLinks(b, a)) +
         std::min(SwitchLinksOf(a), SwitchLinksOf(b)).value_or(0);
}

std::optional<TopologyLevel> LevelOf(PcieDistance distance) {
  constexpr std::array<std::optional<TopologyLevel>, kEnumNames<PcieDistance>.size()> kByDistance{
      std::nullopt,
      TopologyLevel::kInternal,
      TopologyLevel::kSingle,
      TopologyLevel::kMultiple,
      TopologyLevel::kHostBridge,
      TopologyLevel::kNode,
      TopologyLevel::kSystem};
  const std::size_t number = std::to_underlying(distance);
  return number < kByDistance.size() ? kByDistance[number] : std::nullopt;
}

std::optional<TopologyLevel> PcieLevelBetween(const gpuward_device& a, const gpuward_device& b) {
  if (GpuOf(a) == GpuOf(b)) return TopologyLevel::kInternal;
  return LevelOf(static_cast<PcieDistance>(std::max(DistanceFrom(a, b), DistanceFrom(b, a))));
}

const char* NearestCpusOf(const gpuward_device& device) {
  const fb::Sample* sample = library::StoredSample(device);
  return sample ? ViewOf(sample->cpus()).begin() : "";
}

bool IsNearCpu(const gpuward_device& device, unsigned cpu) {
  for (std::string_view ranges = NearestCpusOf(device); !ranges.empty();) {
    std::string_view range = library::ConsumeEntry(ranges);
    const std::int64_t first = library::LeadingNumber(library::ConsumeUntil(range, '-'));
    const std::int64_t last = range.empty() ? first : library::LeadingNumber(range);
    if (first >= 0 && first <= cpu && cpu <= last) return true;
  }
  return false;
}

std::optional<unsigned> NearestNumaNodeOf(const gpuward_device& device) {
  const fb::Sample* sample = library::StoredSample(device);
  const int node = sample ? sample->numa_node().value_or(-1) : -1;
  return node < 0 ? std::nullopt : std::optional<unsigned>(node);
}

ErrorRatio SplitErrorRatio(double ratio) {
  constexpr ErrorRatio kNoErrors{nvml::kRatioMantissaMask, nvml::kRatioExponentMask};
  if (ratio <= 0) return kNoErrors;
  // The exponent is the largest with which the rounded mantissa still fits.
  unsigned exponent = 0;
  for (; exponent < kNoErrors.exponent && ratio * 10 < kNoErrors.mantissa + 0.5; ++exponent)
    ratio *= 10;
  const double half_up = std::min<double>(ratio, kNoErrors.mantissa) + 0.5;  // This needs no libm.
  return {static_cast<unsigned>(half_up), exponent};
}

}  // namespace gpuward::compat
