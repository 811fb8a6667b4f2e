#include "library/reach.h"

#include <unistd.h>

#include <cerrno>

#include "host/mig_minors.h"
#include "library/entries.h"
#include "library/path.h"

namespace gpuward::library {
namespace {

/// Looks at device files without opening them, which would call the driver.
class Files {
 public:
  explicit Files(const char* sysroot) : sysroot_(sysroot) {}

  /// A device cgroup answers EPERM. A file's mode does not count: it would blind a monitor.
  template <typename... Pieces>
  bool Has(Pieces... name) {
    const int error = access(Path(sysroot_, "/dev/", name...).Get(), R_OK) == 0 ? 0 : errno;
    const bool usable = error == 0 || error == EACCES;
    seen_ += usable || error == EPERM ? 1 : 0;
    return usable;
  }

  int Seen() const { return seen_; }

 private:
  const char* sysroot_;
  int seen_ = 0;
};

void ReachNvidia(Seat& gpu, Files& files) {
  if (gpu.minor < 0) return;  // WSL has one file for all of its GPUs.
  gpu.reachable = files.Has("nvidia", gpu.minor);
  const int before = files.Seen();
  for (Seat& instance : PartitionsOf(gpu)) {
    instance.reachable = gpu.reachable && files.Has("nvidia-caps/nvidia-cap",
                                                    UsualMigMinor(gpu.minor, instance.gpu_instance,
                                                                  instance.compute_instance));
  }
  if (files.Seen() > before) return;
  // On a host, the instances' files are only made when something first asks for them.
  for (Seat& instance : PartitionsOf(gpu)) instance.reachable = gpu.reachable;
}

void ReachDrm(Seat& gpu, Files& files) {
  const auto has = [&](const Seat& seat) {
    return seat.minor < 0 || files.Has("dri/renderD", seat.minor);
  };
  gpu.reachable = gpu.partitions == 0 && has(gpu);
  for (Seat& partition : PartitionsOf(gpu)) {
    partition.reachable = has(partition);
    gpu.reachable |= partition.reachable;
  }
}

bool LacksMinor(const Seat& seat) { return seat.vendor == Vendor::kNvidia && seat.minor < 0; }

/// It looks only if the agent's list has a gap or a doubt: some hosts have files for absent GPUs.
bool HasNoStrangers(std::span<const Seat> seats, Files& files) {
  int known = 0;
  int places = 0;
  for (const Seat& seat : seats) {
    if (seat.vendor != Vendor::kNvidia || !IsGpu(seat)) continue;
    known += seat.minor >= 0 && seat.nth >= 0 ? 1 : 0;
    places = std::max(places, seat.nth + 1);
  }
  if (known == places && std::ranges::none_of(seats, LacksMinor)) return true;
  constexpr int kMaxMinors = 64;
  for (int minor = 0; minor < kMaxMinors; ++minor) {
    const auto owns = [&](const Seat& s) {
      return s.vendor == Vendor::kNvidia && s.minor == minor;
    };
    if (std::ranges::none_of(seats, owns) && files.Has("nvidia", minor)) return false;
  }
  return true;
}

/// "1", "1:0" for its first MIG instance, or a UUID.
Seat* FindForContainer(std::span<Seat> seats, std::string_view entry) {
  const int index = LeadingNumber(entry);
  if (index < 0) return FindByUuid(seats, Vendor::kNvidia, entry);
  TakeUntil(entry, ':');
  const int instance = LeadingNumber(entry);
  for (Seat& seat : seats) {
    if (seat.vendor == Vendor::kNvidia && IsGpu(seat) && seat.nth == index)
      return instance < seat.partitions ? &seat + 1 + instance : nullptr;
  }
  return nullptr;
}

bool KeepNamed(std::span<Seat> seats) {
  bool narrowed = false;
  for (Seat& seat : seats) {
    if (seat.vendor != Vendor::kNvidia) continue;
    seat.reachable = seat.named || std::ranges::any_of(PartitionsOf(seat), &Seat::named);
    narrowed |= !seat.reachable;
  }
  return narrowed;
}

}  // namespace

Reach ReachByFiles(std::span<Seat> seats, const char* sysroot) {
  Files files(sysroot);
  bool nvidia = false;
  for (Seat& seat : seats) {
    nvidia |= seat.vendor == Vendor::kNvidia;
    if (IsGpu(seat)) (seat.vendor == Vendor::kNvidia ? ReachNvidia : ReachDrm)(seat, files);
  }
  if (files.Seen() == 0 && nvidia) files.Has("nvidiactl");
  const bool no_strangers = nvidia && HasNoStrangers(seats, files);
  if (files.Seen() == 0) {
    for (Seat& seat : seats) seat.reachable = true;
    return {false, false};
  }
  // A GPU that has never said its minor is somebody else's, if every file here is accounted for.
  const bool wsl = std::ranges::any_of(seats, LacksMinor) && files.Has("dxg");
  for (Seat& seat : seats) seat.reachable &= !LacksMinor(seat) || !no_strangers || wsl;
  return {true, no_strangers};
}

bool ReachByVariable(std::span<Seat> seats, std::string_view list, bool files_speak) {
  int units = 0;
  for (Seat& seat : seats) {
    if (seat.vendor != Vendor::kNvidia) continue;
    if (!seat.reachable)
      return false;  // A runtime has acted, and its files are the better witness.
    units += seat.partitions == 0 ? 1 : 0;
    seat.named = false;
  }
  // CDI and volume mounts give a container its files, and leave the variable meaningless.
  if (files_speak && (list.empty() || list == "void" || list.starts_with('/'))) return false;

  int numbers = 0;
  while (!list.empty()) {
    std::string_view entry = TakeEntry(list);
    if (entry.contains('=')) TakeUntil(entry, '=');  // nvidia.com/gpu=0
    if (entry == "all") return false;
    numbers += LeadingNumber(entry) >= 0 ? 1 : 0;
    if (Seat* seat = FindForContainer(seats, entry)) {
      seat->named = true;
      for (Seat& instance : PartitionsOf(*seat)) instance.named = true;
    }
  }
  // A container's own agent sees just these, and numbers them from 0, unlike the host.
  if (files_speak && numbers == units) return false;

  return KeepNamed(seats);
}

Seat* FindByUuid(std::span<Seat> seats, Vendor vendor, std::string_view entry) {
  // Before R470 an instance was MIG-GPU-uuid/gpu_instance/compute_instance.
  std::string_view ids = entry;
  if (entry.starts_with("MIG-GPU-") && TakePrefix(ids, "MIG-")) {
    Seat* gpu = FindByUuid(seats, vendor, TakeUntil(ids, '/'));
    const int gpu_instance = LeadingNumber(TakeUntil(ids, '/'));
    for (Seat& seat : gpu ? PartitionsOf(*gpu) : std::span<Seat>()) {
      if (seat.gpu_instance == gpu_instance && seat.compute_instance == LeadingNumber(ids))
        return seat.reachable ? &seat : nullptr;
    }
    return nullptr;
  }
  if (entry.size() <= std::string_view("GPU-").size()) return nullptr;
  Seat* found = nullptr;
  for (Seat& seat : seats) {
    if (seat.vendor != vendor || !seat.reachable || !StartsAlike(seat.uuid, entry)) continue;
    // The UUIDs of an AMD GPU's partitions start with its own.
    if (found && &seat > found + found->partitions) return nullptr;
    if (!found) found = &seat;
  }
  return found;
}

}  // namespace gpuward::library
