#include "library/snapshot_view.h"

#include <algorithm>
#include <cmath>

#include "library/stored_tables.h"
#include "wire/snapshot/codec.h"

namespace gpuward::library {
namespace {

// These limits bound the cost of a damaged file. `ResolveVisibility` takes time that is quadratic
// in the number of devices.
constexpr std::size_t kMaxDevices = 2048;
constexpr std::size_t kIndexBytesPerByte = 8;
constexpr std::size_t kSpareBytes = std::size_t{64} << 10;

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
using AttributeTables = Tables<fb::Attribute>;

/// Extends the public struct with what `gpuward_read` and `gpuward_text` need.
struct IndexedDevice : gpuward_device {
  const fb::Sample* sample;
  const fb::Readings* readings;
  const AttributeTables* attributes;
  const fb::Driver* driver;
  std::int64_t expires_at;
  /// Each metric's position in `readings->values()`, which omits the missing values.
  std::array<std::uint8_t, kMetricCount> slots;
};
static_assert(kMetricCount <= 256, "a slot must hold any position");

struct IndexedProcess : gpuward_process {
  const fb::Process* stored;
};

const char* CString(const flatbuffers::String* text) { return text ? text->c_str() : ""; }

template <typename Item>
std::size_t SizeOf(const flatbuffers::Vector<Item>* list) {
  return list ? list->size() : 0;
}

template <typename Table, typename Visit>
void ForEach(const Tables<Table>* tables, Visit visit) {
  if (!tables) return;
  for (const Table* table : *tables) visit(*table);
}

/// Returns the name of an enum value, or the name of `unknown` if a later release added the value.
template <typename Enum>
const char* NameOfCode(std::uint8_t code, Enum unknown) {
  return EnumName(code < kEnumNames<Enum>.size() ? static_cast<Enum>(code) : unknown).begin();
}

/// Clamps a time, so that adding a few times from a damaged file cannot overflow.
std::int64_t Clamped(std::int64_t time) { return std::clamp<std::int64_t>(time, 0, INT64_MAX / 4); }
int Clamped(flatbuffers::Optional<int> number) {
  return std::clamp(number.value_or(-1), -1, 0xFFFF);
}
double Seconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

const char* FindAttribute(const AttributeTables* attributes, std::string_view key) {
  const char* value = "";
  ForEach(attributes, [&](const fb::Attribute& attribute) {
    if (CString(attribute.key()) == key) value = CString(attribute.value());
  });
  return value;
}

/// Builds the structs of gpuward.h for a verified snapshot, in the view's arena.
class SnapshotIndexer {
 public:
  SnapshotIndexer(SnapshotView& view, const fb::Snapshot& root) : view_(view), root_(root) {}

  /// Returns false if the file holds more than any agent would write.
  bool Run(const ProcessEnvironment& environment) {
    std::size_t count = 0;
    ForEach(root_.gpus(), [&](const fb::Gpu& gpu) {
      count += 1 + (gpu.sample() ? SizeOf(gpu.sample()->partitions()) : 0);
    });
    if (count > kMaxDevices) return false;
    devices_ = view_.arena.Make<IndexedDevice>(count);
    accesses_ = view_.arena.Make<DeviceVisibility>(count);
    const auto gpus = view_.arena.Make<const gpuward_device*>(SizeOf(root_.gpus()));
    const auto visible = view_.arena.Make<const gpuward_device*>(count);
    if (view_.arena.IsFull()) return false;

    view_.gpus = gpus.data();
    ForEach(root_.gpus(), [&](const fb::Gpu& gpu) { gpus[view_.gpu_count++] = &Add(gpu); });
    view_.ambiguity = ResolveVisibility(accesses_, environment);
    ListVisible(visible);
    return !view_.arena.IsFull();
  }

 private:
  IndexedDevice& Add(const fb::Gpu& gpu) {
    DeviceVisibility& access = accesses_[next_];
    IndexedDevice& device = devices_[next_++];
    const fb::Identity* identity = gpu.identity();
    device.uuid = identity ? CString(identity->uuid()) : "";
    device.name = identity ? CString(identity->name()) : "";
    device.pci_address = identity ? CString(identity->pci_address()) : "";
    device.pci_id = identity ? CString(identity->pci_id()) : "";
    device.minor = identity ? Clamped(identity->minor_number()) : -1;
    device.vendor =
        gpu.vendor() < kEnumNames<Vendor>.size() ? NameOfCode(gpu.vendor(), Vendor()) : "other";
    const bool stale = view_.status == GPUWARD_STALE && gpu.index().has_value();
    device.health =
        stale ? EnumName(Health::kUnresponsive).begin() : NameOfCode(gpu.health(), Health::kFailed);
    device.index = Clamped(gpu.index());
    device.profile = device.compute_mode = "";
    device.gpu_instance = device.compute_instance = -1;
    device.read_at = NAN;
    ForEach(root_.drivers(), [&](const fb::Driver& driver) {
      if (driver.vendor() == gpu.vendor()) device.driver = &driver;
    });
    // A vendor that a later release added has no runtime rules here, and is treated as a DRM card.
    access = {.vendor = static_cast<Vendor>(gpu.vendor()),
              .uuid = device.uuid,
              .name = device.name,
              .vendor_position = Clamped(gpu.ordinal())};
    if (TraitsOf(access.vendor).uses_nvml) access.minor = device.minor;
    if (gpu.sample()) AddSample(device, access, *gpu.sample());
    return device;
  }

  void AddSample(IndexedDevice& gpu, DeviceVisibility& access, const fb::Sample& sample) {
    const std::int64_t read_at = Clamped(sample.read_at_ns());
    if (read_at > 0) gpu.read_at = Seconds(read_at);
    // A sample's time is the start of its round, and it must stay valid until the next round ends.
    gpu.expires_at = std::min(view_.valid_until, read_at + 2 * Clamped(root_.max_age_ns()));
    const bool current = view_.status != GPUWARD_STALE;
    if (const auto mode = sample.compute_mode())
      gpu.compute_mode = NameOfCode(current ? *mode : UINT8_MAX, ComputeMode::kUnknown);
    gpu.sample = &sample;
    gpu.attributes = sample.attributes();
    const VendorTraits traits = TraitsOf(access.vendor);
    if (!traits.uses_nvml)
      access.minor = RenderMinorOf(FindAttribute(gpu.attributes, "render_node"));
    access.tiles = static_cast<int>(std::min(SizeOf(sample.tiles()), kMaxDevices));

    const std::span partitions = devices_.subspan(next_, SizeOf(sample.partitions()));
    ForEach(sample.partitions(), [&](const fb::Partition& p) { AddPartition(gpu, access, p); });
    access.partitions = static_cast<int>(partitions.size());
    gpu.partitions = PointersTo<gpuward_device>(partitions, gpu.partition_count);
    SetReadings(gpu, sample.readings());
    access.mig_without_instances =
        traits.partitioning == Partitioning::kMig && partitions.empty() &&
        ReadMetric(gpu, std::to_underlying(Metric::kPartitioningEnabled)).value == 1;
    if (!current) return;

    const auto processes =
        view_.arena.Make<IndexedProcess>(view_.has_processes != 0 ? SizeOf(sample.processes()) : 0);
    for (flatbuffers::uoffset_t i = 0; IndexedProcess & process : processes)
      process = Describe(*sample.processes()->Get(i++), gpu, partitions);
    gpu.processes = PointersTo<gpuward_process>(processes, gpu.process_count);
    AddMemorySamples(gpu, "", sample);
    for (IndexedDevice& partition : partitions) {
      const auto own = [&](const gpuward_process& process) { return process.device == &partition; };
      partition.processes = PointersTo<gpuward_process>(processes, partition.process_count, own);
      AddMemorySamples(partition, partition.uuid, sample);
    }
  }

  void AddPartition(const IndexedDevice& gpu, const DeviceVisibility& gpu_access,
                    const fb::Partition& partition) {
    DeviceVisibility& access = accesses_[next_] = gpu_access;
    IndexedDevice& device = devices_[next_++] = gpu;
    device.parent = &gpu;
    access.uuid = device.uuid = CString(partition.uuid());
    device.profile = CString(partition.profile());
    access.gpu_instance = device.gpu_instance =
        std::max(Clamped(std::optional(partition.gpu_instance())), 0);
    access.compute_instance = device.compute_instance =
        Clamped(std::optional(partition.compute_instance()));
    if (partition.render_minor()) access.minor = Clamped(partition.render_minor());
    device.attributes = partition.attributes();
    SetReadings(device, partition.readings());
  }

  static void SetReadings(IndexedDevice& device, const fb::Readings* readings) {
    if (!readings || !readings->values() || !readings->missing()) return;
    device.readings = readings;
    const std::size_t known = std::min(kMetricCount, SizeOf(readings->missing()));
    for (std::size_t id = 0, slot = 0; id < known; ++id) {
      device.slots[id] = static_cast<std::uint8_t>(slot);
      slot += readings->missing()->Data()[id] == 0 ? 1 : 0;
    }
  }

  static IndexedProcess Describe(const fb::Process& process, const IndexedDevice& gpu,
                                 std::span<const IndexedDevice> partitions) {
    const auto on = std::ranges::find(
        partitions, std::string_view(CString(process.partition_uuid())), &IndexedDevice::uuid);
    return {{process.pid(), process.contexts(), CString(process.name()),
             on == partitions.end() ? &gpu : &*on, process.memory_used_bytes().value_or(NAN),
             process.utilization_ratio().value_or(NAN)},
            &process};
  }

  void AddMemorySamples(IndexedDevice& device, std::string_view partition_uuid,
                        const fb::Sample& sample) {
    const auto own = [&](const fb::Glimpse* glimpse) {
      return glimpse->memory_used_bytes() && CString(glimpse->partition_uuid()) == partition_uuid;
    };
    std::size_t count = 0;
    ForEach(sample.glimpses(), [&](const fb::Glimpse& g) { count += own(&g) ? 1 : 0; });
    const auto glimpses = view_.arena.Make<gpuward_glimpse>(count);
    if (glimpses.empty()) return;
    ForEach(sample.glimpses(), [&, next = glimpses.begin()](const fb::Glimpse& g) mutable {
      if (own(&g)) *next++ = {Seconds(g.at_ns()), *g.memory_used_bytes()};
    });
    device.glimpses = PointersTo<gpuward_glimpse>(glimpses, device.glimpse_count);
  }

  /// The public lists hold pointers, so that later releases can add members to the structs.
  template <typename Public, typename Item, typename Wanted = bool (*)(const Item&)>
  const Public* const* PointersTo(
      std::span<Item> items, std::size_t& count, Wanted wanted = [](const Item&) { return true; }) {
    const auto pointers = view_.arena.Make<const Public*>(std::ranges::count_if(items, wanted));
    for (const Item& item : items) {
      if (count < pointers.size() && wanted(item)) pointers[count++] = &item;
    }
    return pointers.data();
  }

  void ListVisible(std::span<const gpuward_device*> visible) {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      IndexedDevice& device = devices_[i];
      device.reachable = accesses_[i].reachable ? 1 : 0;
      device.visibility = accesses_[i].visibility;
      device.ordinal = accesses_[i].ordinal;
      if (device.visibility != GPUWARD_HIDDEN && accesses_[i].partitions == 0)
        visible[view_.visible_count++] = &device;
    }
    std::ranges::sort(visible.first(view_.visible_count), {}, [&](const gpuward_device* device) {
      const auto position = static_cast<const IndexedDevice*>(device) - devices_.data();
      return std::tuple(accesses_[position].vendor, static_cast<unsigned>(device->ordinal),
                        position);
    });
    view_.visible = visible.data();
  }

  SnapshotView& view_;
  const fb::Snapshot& root_;
  std::span<IndexedDevice> devices_;
  std::span<DeviceVisibility> accesses_;
  std::size_t next_ = 0;
};

/// Returns NaN if the list is too short. The number is copied, because the verifier does not check
/// alignment.
double NumberAt(const flatbuffers::Vector<double>* numbers, std::size_t position) {
  double number = NAN;
  if (position < SizeOf(numbers))
    std::memcpy(&number, numbers->Data() + position * sizeof number, sizeof number);
  return number;
}

/// Returns the reading with this ID. `slot` is the position of its value, if it has a value.
gpuward_reading ReadStored(const IndexedDevice& device, const fb::Readings* readings,
                           std::size_t id, std::size_t slot) {
  constexpr std::array kByReason{GPUWARD_NOT_SUPPORTED, GPUWARD_NOT_PERMITTED, GPUWARD_DISABLED,
                                 GPUWARD_SUSPENDED,     GPUWARD_STALE,         GPUWARD_ERROR};
  static_assert(kByReason.size() == kEnumNames<Missing>.size());
  const std::int64_t now = NanosecondsSinceBoot();
  const auto absent = [&](gpuward_status why) {
    return gpuward_reading{why, NAN, Seconds(now) - device.read_at};
  };
  if (readings == nullptr || id >= SizeOf(readings->missing()))
    return absent(GPUWARD_NOT_SUPPORTED);
  if (const std::size_t code = readings->missing()->Data()[id]; code != 0)
    return absent(kByReason[std::min(code, kByReason.size()) - 1]);
  if (now > device.expires_at) return absent(GPUWARD_STALE);
  const double value = NumberAt(readings->values(), slot);
  if (!std::isfinite(value)) return absent(GPUWARD_ERROR);
  return {GPUWARD_OK, value, Seconds(now) - device.read_at};
}

gpuward_status StatusOf(const fb::Snapshot& root, std::string_view boot_id) {
  if (root.format_version() > wire::kFormatVersion) return GPUWARD_TOO_NEW;
  if (root.format_version() < wire::kFormatVersion) return GPUWARD_DAMAGED;
  if (root.max_age_ns() == 0) return GPUWARD_NO_AGENT;  // An agent writes 0 when it exits.
  const std::string_view snapshot_boot_id = CString(root.boot_id());
  const bool rebooted =
      !boot_id.empty() && !snapshot_boot_id.empty() && boot_id != snapshot_boot_id;
  const std::int64_t age = NanosecondsSinceBoot() - Clamped(root.taken_at_ns());
  if (rebooted || age < 0 || age > root.max_age_ns()) return GPUWARD_STALE;
  return root.ready() ? GPUWARD_OK : GPUWARD_STARTING;
}

}  // namespace

SnapshotView* SnapshotView::Make(gpuward_status status, std::size_t file_size) {
  Arena arena(kSpareBytes + file_size * (1 + kIndexBytesPerByte),
              sizeof(SnapshotView) + file_size * 5 / 4);
  const std::span<SnapshotView> made = arena.Make<SnapshotView>(1);
  if (made.empty()) return nullptr;
  static_cast<gpuward_snapshot&>(made[0]) = EmptySnapshot(status);
  made[0].arena = arena;
  return made.data();
}

void SnapshotView::Free() const {
  if (generation) munmap(const_cast<wire::Generation*>(generation), sizeof *generation);
  arena.Free();
}

void IndexSnapshot(SnapshotView& view, std::span<const std::uint8_t> bytes,
                   std::string_view boot_id, const ProcessEnvironment& environment,
                   bool with_processes) {
  constexpr std::size_t kMinFileSize = 12;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  view.status = GPUWARD_DAMAGED;
  if (bytes.size() < kMinFileSize || !fb::VerifySnapshotBuffer(verifier)) return;
  const fb::Snapshot& root = *fb::GetSnapshot(bytes.data());
  view.status = StatusOf(root, boot_id);
  if (view.status == GPUWARD_OK || view.status == GPUWARD_STARTING) {
    view.valid_until = Clamped(root.taken_at_ns()) + Clamped(root.max_age_ns());
    view.has_processes =
        with_processes && root.processes_shown() == std::to_underlying(ProcessVisibility::kAll) ? 1
                                                                                                : 0;
  } else if (view.status != GPUWARD_STALE) {
    return;
  }
  view.node = CString(root.node());
  view.simulation = CString(root.simulation());
  if (SnapshotIndexer(view, root).Run(environment)) return;
  static_cast<gpuward_snapshot&>(view) = EmptySnapshot(GPUWARD_DAMAGED);
  view.valid_until = 0;
}

gpuward_reading ReadMetric(const gpuward_device& device, int metric) {
  const auto& indexed = static_cast<const IndexedDevice&>(device);
  const auto id = static_cast<std::size_t>(metric);
  return id < kMetricCount ? ReadStored(indexed, indexed.readings, id, indexed.slots[id])
                           : ReadStored(indexed, nullptr, 0, 0);
}

const fb::Sample* StoredSample(const gpuward_device& device) {
  return static_cast<const IndexedDevice&>(device).sample;
}

const fb::NvidiaDetails* StoredNvidiaDetails(const gpuward_device& device) {
  const fb::Sample* sample = StoredSample(device);
  return sample ? sample->nvidia() : nullptr;
}

const fb::Process& StoredProcess(const gpuward_process& process) {
  return *static_cast<const IndexedProcess&>(process).stored;
}

gpuward_reading ReadProperty(const gpuward_device& device, Property property) {
  const auto& indexed = static_cast<const IndexedDevice&>(device);
  const fb::NvidiaDetails* details = StoredNvidiaDetails(device);
  const fb::Readings* properties = details ? details->properties() : nullptr;
  const std::size_t id = std::to_underlying(property);
  if (properties == nullptr || properties->values() == nullptr ||
      id >= SizeOf(properties->missing()))
    return ReadStored(indexed, nullptr, 0, 0);
  const std::uint8_t* missing = properties->missing()->Data();
  return ReadStored(indexed, properties, id, std::count(missing, missing + id, 0));
}

std::optional<double> ReadPortCounter(const gpuward_device& device, unsigned port,
                                      PortCounter counter) {
  const fb::NvidiaDetails* details = StoredNvidiaDetails(device);
  if (details == nullptr ||
      NanosecondsSinceBoot() > static_cast<const IndexedDevice&>(device).expires_at)
    return std::nullopt;
  double value = NAN;
  ForEach(details->port_counts(), [&](const fb::PortCounts& counts) {
    if (counts.counter() != std::to_underlying(counter) || counts.ports() == nullptr) return;
    const auto found = std::find(counts.ports()->begin(), counts.ports()->end(), port);
    if (found != counts.ports()->end())
      value = NumberAt(counts.values(), found - counts.ports()->begin());
  });
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

const char* ReadTextProperty(const gpuward_device& device, std::string_view key) {
  const auto& indexed = static_cast<const IndexedDevice&>(device);
  if (indexed.driver && key == "driver_version") return CString(indexed.driver->version());
  if (indexed.driver && key == "library_version") return CString(indexed.driver->library_version());
  const char* own = FindAttribute(indexed.attributes, key);
  return *own == '\0' && device.parent ? ReadTextProperty(*device.parent, key) : own;
}

}  // namespace gpuward::library
