#include "agent/sampling/inventory.h"

#include <algorithm>

#include <fmt/core.h>

#include "agent/health/judge.h"
#include "host/sysfs.h"
#include "model/allocation.h"
#include "model/vital_signs.h"

namespace gpuward::agent {
namespace {

using wire::FaultKind;

Sample WithoutReadings(Vendor vendor, const Gpu* before, Missing reason) {
  Sample sample = before ? before->sample : Sample{.readings = Readings(reason)};
  DropReadings(sample, reason);
  if (vendor == Vendor::kNvidia) sample.compute_mode = ComputeMode::kUnknown;
  return sample;
}

void Conclude(Gpu& gpu, const std::vector<Finding>& findings, const Gpu* before, WallTime now) {
  gpu.health = Health::kOk;
  gpu.reasons.clear();
  for (const Finding& finding : findings) {
    HealthReason reason = finding.reason;
    reason.since = now;
    for (const HealthReason& earlier : before ? before->reasons : std::span<const HealthReason>()) {
      if (earlier.code == reason.code) reason.since = earlier.since;
    }
    const bool overdue = finding.fails_after && now - reason.since >= *finding.fails_after;
    reason.severity = overdue ? Health::kFailed : finding.health;
    AddReason(gpu, std::move(reason));
  }
  Allocate(gpu);
}

/// With no library there are no such GPUs to count. Any other trouble may yet end.
bool CountIsKnown(const Supervisor& supervisor) {
  const DriverState state = supervisor.Driver().state;
  return !supervisor.Slots().empty() || state == DriverState::kOk || state == DriverState::kAbsent;
}

/// One vendor's GPUs that have failed before they could say what they are, beside the known ones
/// that nothing accounts for. They are most likely the same cards, and must not be listed twice.
struct Riddle {
  std::vector<Gpu*> nameless;
  std::vector<const Gpu*> missed;
};

std::vector<const Gpu*> Missed(Vendor vendor, std::span<const Gpu> listed,
                               std::span<const Gpu> expected, std::span<const Gpu> present) {
  std::vector<const Gpu*> missed;
  const auto add = [&](const Gpu& gpu) {
    const std::string& uuid = gpu.identity.uuid;
    if (gpu.vendor == vendor && !uuid.starts_with(kUnidentified) && !FindGpu(present, uuid))
      missed.push_back(&gpu);
  };
  std::ranges::for_each(listed, add);
  for (const Gpu& gpu : expected) {
    if (!FindGpu(listed, gpu.identity.uuid)) add(gpu);
  }
  return missed;
}

bool IsDenied(const Slot& slot) {
  return slot.fault && slot.fault->kind == FaultKind::kDenied && !slot.identity;
}

/// Names the nameless GPU if only one can be meant, which leaves no riddle.
Riddle Solve(const Supervisor& supervisor, std::vector<const Gpu*> missed,
             std::vector<Gpu>& present, const config::DeviceFilter& filter) {
  std::erase_if(missed, [&](const Gpu* gpu) { return !filter.Admits(*gpu, present); });
  Riddle riddle{{}, std::move(missed)};
  int unidentified = 0;
  for (Gpu& gpu : present) {
    if (gpu.vendor != supervisor.Driver().vendor || !gpu.ordinal || !gpu.identity.uuid.empty())
      continue;
    ++unidentified;
    const Slot& slot = supervisor.Slots()[*gpu.ordinal];
    const bool shown = slot.fault && !IsDenied(slot) && filter.Admits(gpu, present);
    if (shown && riddle.nameless.size() < riddle.missed.size()) riddle.nameless.push_back(&gpu);
  }
  if (unidentified != 1 || riddle.nameless.size() != 1 || riddle.missed.size() != 1) return riddle;
  riddle.nameless.front()->identity = riddle.missed.front()->identity;
  return {};
}

/// For a missed GPU that may be the nameless one.
Finding FindingInDoubt(const Gpu& nameless, const Supervisor& supervisor) {
  Finding finding = FindingFor(nameless.vendor, *supervisor.Slots()[*nameless.ordinal].fault);
  finding.reason.message =
      fmt::format("it has vanished, or is one that cannot say what it is, such as {}: {}",
                  DisplayName(nameless), finding.reason.message);
  return finding;
}

/// A GPU keeps its last index while it is awaited, but not once that is known to be another's.
void YieldIndex(Gpu& awaited, std::span<const Gpu> present) {
  const auto holder = std::ranges::find(present, awaited.index, &Gpu::index);
  if (holder != present.end() &&
      (holder->vendor != awaited.vendor || !holder->identity.uuid.empty()))
    awaited.index = awaited.ordinal = std::nullopt;
}

}  // namespace

std::vector<Gpu> PresentGpus(const Supervisors& supervisors, const std::set<Vendor>& awaited) {
  std::vector<Gpu> present;
  int index = 0;
  for (const Vendor vendor : kAll<Vendor>) {
    const Supervisor* supervisor = supervisors.contains(vendor) ? supervisors.at(vendor) : nullptr;
    for (int ordinal = 0;
         const Slot& slot : supervisor ? supervisor->Slots() : std::span<const Slot>()) {
      present.push_back({vendor, index++, ordinal++, slot.identity.value_or(Identity())});
    }
    if (awaited.contains(vendor) || (supervisor && !CountIsKnown(*supervisor)))
      present.push_back({.vendor = vendor});
  }
  return present;
}

bool Settled(const Supervisor& supervisor) {
  return supervisor.Driver().state != DriverState::kStarting &&
         std::ranges::all_of(supervisor.Slots(), &Slot::Concluded);
}

bool Settled(const Supervisors& supervisors) {
  return std::ranges::all_of(supervisors, [](const auto& entry) { return Settled(*entry.second); });
}

void Inventory::Update(const Supervisors& supervisors, std::vector<Gpu> present,
                       const config::DeviceFilter& filter, WallTime now) {
  const bool settled = Settled(supervisors);
  std::map<Vendor, Riddle> riddles;
  for (const auto& [vendor, supervisor] : supervisors) {
    Recognise(*supervisor, present);
    riddles[vendor] =
        Solve(*supervisor, Missed(vendor, gpus_, expected_, present), present, filter);
  }
  const bool any =
      std::ranges::any_of(present, [](const Gpu& gpu) { return gpu.index.has_value(); });
  if (settled) warnings_ = any ? filter.Warnings(present) : std::vector<std::string>();

  std::vector<Gpu> next;
  next.reserve(present.size());
  for (const Gpu& gpu : present) {
    if (!gpu.ordinal || std::ranges::count(riddles[gpu.vendor].nameless, &gpu) > 0) continue;
    const Slot& slot = supervisors.at(gpu.vendor)->Slots()[*gpu.ordinal];
    if (!IsDenied(slot) && filter.Admits(gpu, present)) {
      AddListed(gpu, slot, now, next);
    } else if (settled && !slot.identity) {
      warnings_.push_back(fmt::format("{} is left out, as it cannot be identified: {}",
                                      DisplayName(gpu), slot.fault->message));
    }
  }

  const auto add_vanished = [&](const Gpu& before) {
    const std::string& uuid = before.identity.uuid;
    if (uuid.starts_with(kUnidentified) || FindGpu(next, uuid) || !filter.Admits(before, present))
      return;
    AddVanished(before, supervisors, now, next);
    YieldIndex(next.back(), present);
    const std::vector<Gpu*>& nameless = riddles[before.vendor].nameless;
    if (nameless.empty()) return;
    const Supervisor& supervisor = *supervisors.at(before.vendor);
    if (Settled(supervisor))
      Conclude(next.back(), {FindingInDoubt(*nameless.front(), supervisor)}, &before, now);
  };
  std::ranges::for_each(gpus_, add_vanished);
  if (settled) std::ranges::for_each(expected_, add_vanished);
  std::ranges::sort(next, {}, [](const Gpu& gpu) {
    return std::pair(gpu.index.value_or(INT32_MAX), std::string_view(gpu.identity.pci_address));
  });
  gpus_ = std::move(next);
}

void Inventory::AddVanished(const Gpu& before, const Supervisors& supervisors, WallTime now,
                            std::vector<Gpu>& next) const {
  // A vendor whose last card has gone has no probe.
  const Supervisor* supervisor =
      supervisors.contains(before.vendor) ? supervisors.at(before.vendor) : nullptr;
  Gpu& gpu = next.emplace_back(before);
  if (supervisor && !Settled(*supervisor))
    return;  // It may be one of those that are yet to answer.
  gpu.index = gpu.ordinal = std::nullopt;
  gpu.sample = WithoutReadings(gpu.vendor, FindGpu(gpus_, gpu.identity.uuid), Missing::kError);
  const DriverStatus sound{gpu.vendor, DriverState::kOk};
  Conclude(gpu, {FindingForVanished(supervisor ? supervisor->Driver() : sound)}, &before, now);
}

void Inventory::Expect(std::vector<Gpu> gpus) {
  for (Gpu& gpu : gpus) {
    const std::string& uuid = gpu.identity.uuid;
    if (!FindGpu(expected_, uuid) && !forgotten_.contains(uuid))
      expected_.push_back(std::move(gpu));
  }
}

void Inventory::Forget(const std::string& uuid) {
  const auto meant = [&](const Gpu& gpu) { return gpu.identity.uuid == uuid; };
  std::erase_if(gpus_, meant);
  std::erase_if(expected_, meant);
  for (auto& [vendor, numbering] : last_numberings_)
    std::erase_if(numbering, [&](const Identity& identity) { return identity.uuid == uuid; });
  forgotten_.insert(uuid);
}

void Inventory::AddPaths(const Supervisors& supervisors) {
  for (Gpu& gpu : gpus_) {
    std::vector<PciePath>& paths = gpu.sample.wiring.paths;
    paths.clear();
    for (const Gpu* peer = gpus_.data(); peer != &gpu; ++peer) {
      const std::string& uuid = peer->identity.uuid;
      const bool nvml_knows = gpu.vendor == Vendor::kNvidia && peer->vendor == Vendor::kNvidia;
      paths.push_back(
          {uuid, nvml_knows ? supervisors.at(gpu.vendor)->DistanceBetween(gpu.identity.uuid, uuid)
                            : DistanceBetween(PlaceOf(gpu), PlaceOf(*peer))});
    }
  }
}

const BusPlace& Inventory::PlaceOf(const Gpu& gpu) {
  const std::string& address = gpu.identity.pci_address;
  const auto [place, fresh] = places_.try_emplace(address);
  if (fresh && !address.empty()) {
    const std::string numa_node =
        ReadAttribute(fmt::format("{}/sys/bus/pci/devices/{}/numa_node", sysroot_, address));
    place->second = {PciPathOf(sysroot_, address), NumberAfter("", numa_node)};
  }
  return place->second;
}

void Inventory::AddListed(Gpu gpu, const Slot& slot, WallTime now, std::vector<Gpu>& next) {
  std::string& uuid = gpu.identity.uuid;
  if (uuid.empty()) uuid = fmt::format("{}{}-{}", kUnidentified, Word(gpu.vendor), *gpu.ordinal);
  const Gpu* before = FindGpu(gpus_, uuid);
  if (slot.fault) {
    const bool detached = slot.fault->kind == FaultKind::kDetached;
    const bool silent = detached || slot.fault->kind == FaultKind::kHung;
    gpu.sample = WithoutReadings(gpu.vendor, before, silent ? Missing::kStale : Missing::kError);
    Conclude(gpu, {FindingFor(gpu.vendor, *slot.fault)}, before, now);
  } else if (slot.sample) {
    gpu.sample = *slot.sample;
    if (gpu.vendor != Vendor::kNvidia) odometers_.Correct(uuid, gpu.sample);
    CheckVitalSigns(uuid, gpu.sample.readings);
    Conclude(gpu, FindingsIn(gpu.sample.readings), before, now);
  } else {
    if (!before || !before->index) return;  // Nothing is known of it yet.
    gpu.sample = before->sample;
    gpu.health = before->health;
    gpu.reasons = before->reasons;
    gpu.allocation = before->allocation;
  }
  next.push_back(std::move(gpu));
}

// A driver that is going away removes its sensors' files, or calls every sensor unsupported.
void Inventory::CheckVitalSigns(const std::string& uuid, Readings& readings) {
  const bool alive = HasVitalSign(readings);
  std::set<Metric>& seen = signs_seen_[uuid];
  for (const Metric sign : kVitalSigns) {
    if (readings[sign]) seen.insert(sign);
    if (!alive && seen.contains(sign) && IsAbsent(readings[sign], Missing::kNotSupported))
      readings[sign] = Absent(Missing::kError);
  }
}

// GPUs that fail before they can say what they are, are taken for those that stood between the same
// neighbours before, provided that there were just as many.
void Inventory::Recognise(const Supervisor& supervisor, std::vector<Gpu>& present) {
  const std::vector<Slot>& slots = supervisor.Slots();
  const auto first = std::ranges::find(present, supervisor.Driver().vendor, &Gpu::vendor);
  std::vector<Identity>& last_numbering = last_numberings_[supervisor.Driver().vendor];
  const auto identified = [](const Slot& slot) { return slot.identity.has_value(); };
  if (!slots.empty() && std::ranges::all_of(slots, identified)) {
    last_numbering.resize(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) last_numbering[i] = *slots[i].identity;
  }
  const auto earlier_place = [&](const Slot& slot) {
    return std::ranges::find(last_numbering, slot.identity->uuid, &Identity::uuid) -
           last_numbering.begin();
  };
  for (auto run = slots.begin(); run != slots.end();) {
    run = std::find_if_not(run, slots.end(), identified);
    const auto end = std::find_if(run, slots.end(), identified);
    auto place = run == slots.begin() ? 0 : earlier_place(run[-1]) + 1;
    const auto end_place = end == slots.end() ? std::ssize(last_numbering) : earlier_place(*end);
    for (const bool as_many = end_place - place == end - run; run != end; ++run, ++place) {
      if (as_many && run->fault && FindGpu(present, last_numbering[place].uuid) == nullptr) {
        first[run - slots.begin()].identity = last_numbering[place];
      }
    }
  }
}

}  // namespace gpuward::agent
