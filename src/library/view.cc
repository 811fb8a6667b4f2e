#include "library/view.h"

#include <algorithm>
#include <cmath>

#include "snapshot_generated.h"
#include "wire/snapshot/codec.h"

namespace gpuward::library {
namespace {

// The survey's time grows with the square of the first. The second bounds what damage can cost.
constexpr std::size_t kMostDevices = 2048;
constexpr std::size_t kIndexBytesPerByte = 8;
constexpr std::size_t kSpareBytes = std::size_t{64} << 10;

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
using Attributes = Tables<fb::Attribute>;

struct Device : gpuward_device {
  const fb::Readings* readings;
  const Attributes* attributes;
  const fb::Driver* driver;
  std::int64_t expires;
  std::array<std::uint8_t, kMetricCount> slots;  ///< Where each value that is there stands.
};
static_assert(kMetricCount <= 256, "a slot must hold any position");

const char* Text(const flatbuffers::String* text) { return text ? text->c_str() : ""; }

template <typename Item>
std::size_t SizeOf(const flatbuffers::Vector<Item>* list) {
  return list ? list->size() : 0;
}

template <typename Table, typename Visit>
void ForEach(const Tables<Table>* tables, Visit visit) {
  if (!tables) return;
  for (const Table* table : *tables) visit(*table);
}

/// `unknown` stands in for a value that a later release added.
template <typename Enum>
const char* WordFor(std::uint8_t code, Enum unknown) {
  return Word(code < kWords<Enum>.size() ? static_cast<Enum>(code) : unknown).begin();
}

/// So that sums of a few times from a damaged file cannot overflow.
std::int64_t Bounded(std::int64_t time) { return std::clamp<std::int64_t>(time, 0, INT64_MAX / 4); }
int Bounded(flatbuffers::Optional<int> number) {
  return std::clamp(number.value_or(-1), -1, 0xFFFF);
}
double Seconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

const char* Find(const Attributes* attributes, std::string_view key) {
  const char* value = "";
  ForEach(attributes, [&](const fb::Attribute& attribute) {
    if (Text(attribute.key()) == key) value = Text(attribute.value());
  });
  return value;
}

class Indexer {
 public:
  Indexer(View& view, const fb::Snapshot& root) : view_(view), root_(root) {}

  /// False if the file holds more than any agent would write.
  bool Run(const Surroundings& surroundings) {
    std::size_t count = 0;
    ForEach(root_.gpus(), [&](const fb::Gpu& gpu) {
      count += 1 + (gpu.sample() ? SizeOf(gpu.sample()->partitions()) : 0);
    });
    if (count > kMostDevices) return false;
    devices_ = view_.arena.Make<Device>(count);
    seats_ = view_.arena.Make<Seat>(count);
    const auto gpus = view_.arena.Make<const gpuward_device*>(SizeOf(root_.gpus()));
    const auto visible = view_.arena.Make<const gpuward_device*>(count);
    if (view_.arena.IsFull()) return false;

    view_.gpus = gpus.data();
    ForEach(root_.gpus(), [&](const fb::Gpu& gpu) { gpus[view_.gpu_count++] = &Add(gpu); });
    view_.ambiguity = Survey(seats_, surroundings);
    ListVisible(visible);
    return !view_.arena.IsFull();
  }

 private:
  Device& Add(const fb::Gpu& gpu) {
    Seat& seat = seats_[next_];
    Device& device = devices_[next_++];
    const fb::Identity* identity = gpu.identity();
    device.uuid = identity ? Text(identity->uuid()) : "";
    device.name = identity ? Text(identity->name()) : "";
    device.pci_address = identity ? Text(identity->pci_address()) : "";
    device.pci_id = identity ? Text(identity->pci_id()) : "";
    device.minor = identity ? Bounded(identity->minor_number()) : -1;
    device.vendor =
        gpu.vendor() < kWords<Vendor>.size() ? WordFor(gpu.vendor(), Vendor()) : "other";
    const bool silent = view_.status == GPUWARD_STALE && gpu.index().has_value();
    device.health =
        silent ? Word(Health::kUnresponsive).begin() : WordFor(gpu.health(), Health::kFailed);
    device.index = Bounded(gpu.index());
    device.profile = device.compute_mode = "";
    device.gpu_instance = device.compute_instance = -1;
    device.read_at = NAN;
    ForEach(root_.drivers(), [&](const fb::Driver& driver) {
      if (driver.vendor() == gpu.vendor()) device.driver = &driver;
    });
    // A later release's vendor matches no runtime here, and is reached like any DRM card.
    seat = {.vendor = static_cast<Vendor>(gpu.vendor()),
            .uuid = device.uuid,
            .name = device.name,
            .nth = Bounded(gpu.ordinal()),
            .minor = gpu.vendor() == std::to_underlying(Vendor::kNvidia) ? device.minor : -1};
    if (gpu.sample()) AddSample(device, seat, *gpu.sample());
    return device;
  }

  void AddSample(Device& gpu, Seat& seat, const fb::Sample& sample) {
    const std::int64_t read_at = Bounded(sample.read_at_ns());
    if (read_at > 0) gpu.read_at = Seconds(read_at);
    // A sample is dated from the start of its round, and has to last until the end of the next.
    gpu.expires = std::min(view_.good_until, read_at + 2 * Bounded(root_.max_age_ns()));
    const bool current = view_.status != GPUWARD_STALE;
    if (const auto mode = sample.compute_mode())
      gpu.compute_mode = WordFor(current ? *mode : UINT8_MAX, ComputeMode::kUnknown);
    gpu.attributes = sample.attributes();
    if (seat.vendor != Vendor::kNvidia)
      seat.minor = RenderMinorOf(Find(gpu.attributes, "render_node"));
    seat.tiles = static_cast<int>(std::min(SizeOf(sample.tiles()), kMostDevices));

    const std::span partitions = devices_.subspan(next_, SizeOf(sample.partitions()));
    ForEach(sample.partitions(), [&](const fb::Partition& p) { AddPartition(gpu, seat, p); });
    seat.partitions = static_cast<int>(partitions.size());
    gpu.partitions = PointersTo<gpuward_device>(partitions, gpu.partition_count);
    SetReadings(gpu, sample.readings());
    seat.hollow = seat.vendor == Vendor::kNvidia && partitions.empty() &&
                  Read(gpu, std::to_underlying(Metric::kPartitioningEnabled)).value == 1;
    if (!current) return;

    const auto processes = view_.arena.Make<gpuward_process>(
        view_.has_processes != 0 ? SizeOf(sample.processes()) : 0);
    for (flatbuffers::uoffset_t i = 0; gpuward_process & process : processes)
      process = Describe(*sample.processes()->Get(i++), gpu, partitions);
    gpu.processes = PointersTo<gpuward_process>(processes, gpu.process_count);
    AddGlimpses(gpu, "", sample);
    for (Device& partition : partitions) {
      const auto own = [&](const gpuward_process& process) { return process.device == &partition; };
      partition.processes = PointersTo<gpuward_process>(processes, partition.process_count, own);
      AddGlimpses(partition, partition.uuid, sample);
    }
  }

  void AddPartition(const Device& gpu, const Seat& whole, const fb::Partition& partition) {
    Seat& seat = seats_[next_] = whole;
    Device& device = devices_[next_++] = gpu;
    device.parent = &gpu;
    seat.uuid = device.uuid = Text(partition.uuid());
    device.profile = Text(partition.profile());
    seat.gpu_instance = device.gpu_instance =
        std::max(Bounded(std::optional(partition.gpu_instance())), 0);
    seat.compute_instance = device.compute_instance =
        Bounded(std::optional(partition.compute_instance()));
    if (partition.render_minor()) seat.minor = Bounded(partition.render_minor());
    device.attributes = partition.attributes();
    SetReadings(device, partition.readings());
  }

  static void SetReadings(Device& device, const fb::Readings* readings) {
    if (!readings || !readings->values() || !readings->missing()) return;
    device.readings = readings;
    const std::size_t known = std::min(kMetricCount, SizeOf(readings->missing()));
    for (std::size_t id = 0, slot = 0; id < known; ++id) {
      device.slots[id] = static_cast<std::uint8_t>(slot);
      slot += readings->missing()->Data()[id] == 0 ? 1 : 0;
    }
  }

  static gpuward_process Describe(const fb::Process& process, const Device& gpu,
                                  std::span<const Device> partitions) {
    const auto on = std::ranges::find(partitions, std::string_view(Text(process.partition_uuid())),
                                      &Device::uuid);
    return {process.pid(),
            process.contexts(),
            Text(process.name()),
            on == partitions.end() ? &gpu : &*on,
            process.memory_used_bytes().value_or(NAN),
            process.utilization_ratio().value_or(NAN)};
  }

  void AddGlimpses(Device& device, std::string_view partition_uuid, const fb::Sample& sample) {
    const auto own = [&](const fb::Glimpse* glimpse) {
      return glimpse->memory_used_bytes() && Text(glimpse->partition_uuid()) == partition_uuid;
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

  /// The public lists are of pointers, so that their structs can grow.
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
      Device& device = devices_[i];
      device.reachable = seats_[i].reachable ? 1 : 0;
      device.visibility = seats_[i].visibility;
      device.ordinal = seats_[i].ordinal;
      if (device.visibility != GPUWARD_HIDDEN && seats_[i].partitions == 0)
        visible[view_.visible_count++] = &device;
    }
    std::ranges::sort(visible.first(view_.visible_count), {}, [&](const gpuward_device* device) {
      const auto position = static_cast<const Device*>(device) - devices_.data();
      return std::tuple(seats_[position].vendor, static_cast<unsigned>(device->ordinal), position);
    });
    view_.visible = visible.data();
  }

  View& view_;
  const fb::Snapshot& root_;
  std::span<Device> devices_;
  std::span<Seat> seats_;
  std::size_t next_ = 0;
};

gpuward_status StatusOf(const fb::Snapshot& root, std::string_view boot_id) {
  if (root.format_version() > wire::kFormatVersion) return GPUWARD_TOO_NEW;
  if (root.format_version() < wire::kFormatVersion) return GPUWARD_DAMAGED;
  if (root.max_age_ns() == 0) return GPUWARD_NO_AGENT;  // An agent's last word.
  const std::string_view its_boot = Text(root.boot_id());
  const bool rebooted = !boot_id.empty() && !its_boot.empty() && boot_id != its_boot;
  const std::int64_t age = NanosecondsSinceBoot() - Bounded(root.taken_at_ns());
  if (rebooted || age < 0 || age > root.max_age_ns()) return GPUWARD_STALE;
  return root.ready() ? GPUWARD_OK : GPUWARD_STARTING;
}

}  // namespace

View* View::Make(gpuward_status status, std::size_t file_size) {
  Arena arena(kSpareBytes + file_size * (1 + kIndexBytesPerByte), sizeof(View) + file_size * 5 / 4);
  const std::span<View> made = arena.Make<View>(1);
  if (made.empty()) return nullptr;
  static_cast<gpuward_snapshot&>(made[0]) = EmptySnapshot(status);
  made[0].arena = arena;
  return made.data();
}

void View::Free() const {
  if (generation) munmap(const_cast<wire::Generation*>(generation), sizeof *generation);
  arena.Free();
}

void Index(View& view, std::span<const std::uint8_t> bytes, std::string_view boot_id,
           const Surroundings& surroundings, bool with_processes) {
  constexpr std::size_t kSmallest = 12;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  view.status = GPUWARD_DAMAGED;
  if (bytes.size() < kSmallest || !fb::VerifySnapshotBuffer(verifier)) return;
  const fb::Snapshot& root = *fb::GetSnapshot(bytes.data());
  view.status = StatusOf(root, boot_id);
  if (view.status == GPUWARD_OK || view.status == GPUWARD_STARTING) {
    view.good_until = Bounded(root.taken_at_ns()) + Bounded(root.max_age_ns());
    view.has_processes =
        with_processes && root.processes_shown() == std::to_underlying(Visibility::kAll) ? 1 : 0;
  } else if (view.status != GPUWARD_STALE) {
    return;
  }
  view.node = Text(root.node());
  view.simulation = Text(root.simulation());
  if (Indexer(view, root).Run(surroundings)) return;
  static_cast<gpuward_snapshot&>(view) = EmptySnapshot(GPUWARD_DAMAGED);
  view.good_until = 0;
}

gpuward_reading Read(const gpuward_device& device, int metric) {
  constexpr std::array kByReason{GPUWARD_NOT_SUPPORTED, GPUWARD_NOT_PERMITTED, GPUWARD_DISABLED,
                                 GPUWARD_SUSPENDED,     GPUWARD_STALE,         GPUWARD_ERROR};
  static_assert(kByReason.size() == kWords<Missing>.size());
  const auto& whole = static_cast<const Device&>(device);
  const std::int64_t now = NanosecondsSinceBoot();
  const auto absent = [&](gpuward_status why) {
    return gpuward_reading{why, NAN, Seconds(now) - device.read_at};
  };
  const auto id = static_cast<std::size_t>(metric);
  if (whole.readings == nullptr || id >= std::min(kMetricCount, SizeOf(whole.readings->missing())))
    return absent(GPUWARD_NOT_SUPPORTED);
  if (const std::size_t code = whole.readings->missing()->Data()[id]; code != 0)
    return absent(kByReason[std::min(code, kByReason.size()) - 1]);
  if (now > whole.expires) return absent(GPUWARD_STALE);

  const auto& values = *whole.readings->values();
  double value = NAN;  // Copied, because the verifier does not check a vector's alignment.
  if (whole.slots[id] < values.size())
    std::memcpy(&value, values.Data() + whole.slots[id] * sizeof value, sizeof value);
  if (!std::isfinite(value)) return absent(GPUWARD_ERROR);
  return {GPUWARD_OK, value, Seconds(now) - device.read_at};
}

const char* TextOf(const gpuward_device& device, std::string_view key) {
  const auto& whole = static_cast<const Device&>(device);
  if (whole.driver && key == "driver_version") return Text(whole.driver->version());
  if (whole.driver && key == "library_version") return Text(whole.driver->library_version());
  const char* own = Find(whole.attributes, key);
  return *own == '\0' && device.parent ? TextOf(*device.parent, key) : own;
}

}  // namespace gpuward::library
