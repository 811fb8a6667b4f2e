#include "library/visibility.h"

#include <cstdlib>
#include <utility>

#include "library/entries.h"
#include "library/reach.h"

namespace gpuward::library {
namespace {

using enum Variable;

bool Is(const char* value, std::string_view word) { return value != nullptr && value == word; }

/// One vendor's devices as its runtime counts them, which each of its variables narrows further.
class Lineup {
 public:
  Lineup(std::span<Seat> seats, Vendor vendor, bool by_tile = false)
      : seats_(seats), vendor_(vendor), by_tile_(by_tile) {}

  bool IsEmpty() const {
    return std::ranges::none_of(seats_, [&](const Seat& seat) { return Counts(seat); });
  }

  /// Runtimes put the fastest GPU first, and keep equals in the order of their addresses.
  bool AllAlike() const {
    const auto first = std::ranges::find_if(seats_, [&](const Seat& s) { return Counts(s); });
    return std::ranges::all_of(seats_,
                               [&](const Seat& s) { return !Counts(s) || s.name == first->name; });
  }

  /// `sure` is whether the runtime's order is known to be ours. With `complete` it counts no GPU
  /// that the agent leaves out.
  void Number(bool sure, bool complete = false) {
    int listed = 0;
    int places = 0;
    for (const Seat& seat : seats_) {
      if (seat.vendor != vendor_ || !IsGpu(seat)) continue;
      listed += seat.nth >= 0 ? 1 : 0;
      places = std::max(places, seat.nth + 1);
      sure &= seat.nth >= 0 || !seat.reachable;  // Those who started earlier still count it.
    }
    unlisted_ = complete ? 0 : places - listed;
    size_ = unlisted_;
    for (const Seat& seat : seats_) size_ += Counts(seat) ? Width(seat) : 0;
    sure_ = size_ == 1 || (sure && unlisted_ == 0);
    for (Seat& seat : seats_) {
      if (sure_ && Counts(seat)) seat.ordinal = CountBefore(seat);
    }
  }

  /// Tells whether the list is ambiguous.
  bool Narrow(std::string_view list) {
    for (Seat& seat : seats_) {
      seat.named = false;
      seat.next_ordinal = -1;
    }
    const Tally tally = Read(list);
    const bool names_all = tally.blind >= size_;
    bool ambiguous = false;
    for (Seat& seat : seats_) {
      if (seat.vendor != vendor_ || seat.visibility == GPUWARD_HIDDEN) continue;
      const bool open = tally.blind > 0 && !seat.named;
      if (tally.void_all || (!seat.named && !open)) seat.visibility = GPUWARD_HIDDEN;
      if (!tally.void_all && open && !names_all) seat.visibility = GPUWARD_AMBIGUOUS;
      ambiguous |= seat.visibility == GPUWARD_AMBIGUOUS;
      seat.ordinal = seat.visibility == GPUWARD_VISIBLE ? seat.next_ordinal : -1;
    }
    size_ = tally.entries;
    sure_ = tally.blind == 0;
    return ambiguous;
  }

  /// Level Zero's mask leaves devices out, but does not reorder them.
  void Renumber() {
    if (sure_ && !by_tile_) Number(true, true);
    for (Seat& seat : seats_) {
      if (by_tile_ && Counts(seat) && size_ > 1) seat.ordinal = -1;
    }
  }

 private:
  struct Tally {
    int entries = 0;
    int blind = 0;  ///< Numbers that cannot be tied to a device.
    bool void_all = false;
  };

  /// ROCm numbers partitions, and the others whole GPUs.
  bool Counts(const Seat& seat) const {
    return seat.vendor == vendor_ && seat.visibility != GPUWARD_HIDDEN &&
           (vendor_ == Vendor::kAmd ? seat.partitions == 0 : IsGpu(seat));
  }

  int Width(const Seat& seat) const { return by_tile_ ? std::max(seat.tiles, 1) : 1; }

  /// The kernel gives out KFD's nodes and the render nodes in one order.
  int CountBefore(const Seat& seat) const {
    const auto place = [&](const Seat& s) {
      return std::pair(vendor_ == Vendor::kAmd ? s.minor : s.nth, &s);
    };
    int count = 0;
    for (const Seat& other : seats_)
      count += Counts(other) && place(other) < place(seat) ? Width(other) : 0;
    return count;
  }

  Seat* ByNumber(int number) const {
    const auto found = std::ranges::find_if(seats_, [&](const Seat& seat) {
      return Counts(seat) && seat.ordinal >= 0 && seat.ordinal <= number &&
             number < seat.ordinal + Width(seat);
    });
    return found == seats_.end() ? nullptr : &*found;
  }

  static bool HasNumber(std::string_view list, int number) {
    while (!list.empty()) {
      if (LeadingNumber(TakeEntry(list)) == number) return true;
    }
    return false;
  }

  /// CUDA and ROCm stop at an entry that means nothing, and Level Zero passes over it. A number
  /// that comes twice leaves CUDA with no device.
  Tally Read(std::string_view whole) {
    Tally tally;
    for (std::string_view list = whole; !list.empty();) {
      const std::string_view earlier(whole.begin(), list.begin());
      const std::string_view entry = TakeEntry(list);
      const int number = LeadingNumber(entry);
      Seat* seat = number >= 0 ? ByNumber(number) : FindByUuid(seats_, vendor_, entry);
      const bool repeated = number >= 0 && number < size_ && HasNumber(earlier, number);
      tally.void_all |= repeated && vendor_ == Vendor::kNvidia;
      if (repeated || (number >= 0 ? number >= size_ : !seat && unlisted_ == 0)) {
        if (vendor_ == Vendor::kIntel) continue;
        break;
      }
      if (seat) Name(*seat, tally.entries);
      tally.blind += number >= 0 && !sure_ ? 1 : 0;
      ++tally.entries;
    }
    return tally;
  }

  static void Name(Seat& seat, int ordinal) {
    if (!std::exchange(seat.named, true)) seat.next_ordinal = ordinal;
    for (Seat& partition : PartitionsOf(seat)) partition.named = true;
  }

  std::span<Seat> seats_;
  Vendor vendor_;
  bool by_tile_;
  int size_ = 0;
  int unlisted_ = 0;
  bool sure_ = false;
};

bool IsShown(const Seat& seat) { return seat.visibility != GPUWARD_HIDDEN; }

/// CUDA takes one instance of a GPU that it is given whole, and does not say which. Tells whether
/// that leaves a doubt.
bool PassOnOrdinal(Seat& gpu, bool listed) {
  const bool several = std::ranges::count_if(PartitionsOf(gpu), IsShown) > 1;
  bool ambiguous = false;
  for (Seat& instance : PartitionsOf(gpu)) {
    if (!IsShown(instance) || instance.ordinal >= 0) continue;
    if (!several) instance.ordinal = gpu.ordinal;
    if (several && listed) instance.visibility = GPUWARD_AMBIGUOUS;
    ambiguous |= several && listed;
  }
  return ambiguous;
}

/// `listed` is whether CUDA's variable is set. Without it, MIG leaves no order that is sure.
bool SettleInstances(std::span<Seat> seats, bool listed) {
  bool ambiguous = false;
  bool divided = false;
  int units = 0;
  for (Seat& seat : seats) {
    if (seat.vendor != Vendor::kNvidia || !IsShown(seat)) continue;
    units += seat.partitions == 0 ? 1 : 0;
    divided |= seat.partitions > 0 || seat.hollow;
    ambiguous |= PassOnOrdinal(seat, listed);
  }
  for (Seat& seat : seats) {
    if (seat.vendor == Vendor::kNvidia && divided && !listed && units > 1) seat.ordinal = -1;
  }
  return ambiguous;
}

/// A GPU that is divided is only as visible as its partitions are.
void SumUpPartitions(Seat& gpu) {
  if (gpu.partitions == 0 && !gpu.hollow) return;
  gpu.visibility = GPUWARD_HIDDEN;
  gpu.ordinal = -1;
  for (const Seat& partition : PartitionsOf(gpu)) {
    if (gpu.visibility != GPUWARD_VISIBLE && IsShown(partition))
      gpu.visibility = partition.visibility;
  }
}

bool SurveyIntel(std::span<Seat> seats, const Surroundings& here) {
  const std::string_view mask = here[kZeMask] ? here[kZeMask] : "";
  // Each tile is a device of its own, unless the hierarchy, or a mask like "0.1", says otherwise.
  const bool by_tile = !Is(here[kZeHierarchy], "COMPOSITE") && !mask.contains('.') &&
                       std::ranges::any_of(seats, [](const Seat& seat) { return seat.tiles > 1; });
  Lineup lineup(seats, Vendor::kIntel, by_tile);
  lineup.Number(Is(here[kZePciOrder], "1") || lineup.AllAlike());
  if (mask.empty()) return false;
  const bool ambiguous = lineup.Narrow(mask);
  lineup.Renumber();
  return ambiguous;
}

}  // namespace

Surroundings Surroundings::OfThisProcess(const char* sysroot) {
  Surroundings here{.sysroot = sysroot ? sysroot : ""};
  std::ranges::transform(kWords<Variable>, here.variables.begin(),
                         [](std::string_view name) { return std::getenv(name.begin()); });
  return here;
}

int RenderMinorOf(std::string_view render_node) {
  TakeUntil(render_node, 'D');
  return LeadingNumber(render_node);
}

const char* Survey(std::span<Seat> seats, const Surroundings& here) {
  const auto [files_speak, no_strangers] = ReachByFiles(seats, here.sysroot);
  // Where the files are all there, as in a privileged container, CUDA goes by them.
  const bool overruled = files_speak && here[kCudaVisible] != nullptr;
  const bool by_variable = here[kNvidiaVisible] != nullptr && !overruled &&
                           ReachByVariable(seats, here[kNvidiaVisible], files_speak);
  for (Seat& seat : seats) seat.visibility = seat.reachable ? GPUWARD_VISIBLE : GPUWARD_HIDDEN;
  const bool unseen_fence =
      !files_speak && (here[kSlurmJob] != nullptr || here[kTorqueJob] != nullptr);

  const char* ambiguity = "";
  const auto blame = [&](Variable name, bool ambiguous) {
    if (ambiguous && *ambiguity == '\0') ambiguity = Word(name).begin();
  };
  const auto narrow = [&](Lineup& lineup, Variable name) {
    if (here[name]) blame(name, lineup.Narrow(here[name]));
  };

  Lineup nvidia(seats, Vendor::kNvidia);
  const bool no_nvidia = nvidia.IsEmpty();
  if (!(by_variable && files_speak))
    nvidia.Number(!unseen_fence && (Is(here[kCudaOrder], "PCI_BUS_ID") || nvidia.AllAlike()),
                  no_strangers);
  narrow(nvidia, kCudaVisible);
  blame(kCudaVisible, SettleInstances(seats, here[kCudaVisible] != nullptr));

  Lineup amd(seats, Vendor::kAmd);
  amd.Number(!unseen_fence);
  narrow(amd, kRocrVisible);
  // HIP falls back on CUDA's variable, which beside an NVIDIA GPU is hardly meant for it.
  narrow(amd, here[kHipVisible] == nullptr && no_nvidia ? kCudaVisible : kHipVisible);

  blame(kZeMask, SurveyIntel(seats, here));

  std::ranges::for_each(seats, SumUpPartitions);
  return ambiguity;
}

}  // namespace gpuward::library
