#include "compat/smi/subject_lists.h"

#include <algorithm>

#include "library/stored_tables.h"

namespace gpuward::compat::smi::lists {
namespace {

/// No GPU has more than a few hundred clocks. The limit guards against a damaged snapshot.
constexpr std::size_t kMaxClocks = 1024;

SubjectList ProcessesOf(const Subject& gpu, bool with_graphics) {
  SubjectList list{.absent = ReasonFor(*gpu.device, ProcessListStatus(*gpu.device))};
  for (const gpuward_process* process : ProcessesOn(gpu.device)) {
    if (process->device->reachable != 0 && (with_graphics || process->contexts != GPUWARD_GRAPHICS))
      list.items.emplace_back(gpu).process = process;
  }
  return list;
}

const auto* ClockRunsOf(const Subject& gpu) {
  const fb::NvidiaDetails* details = library::StoredNvidiaDetails(*gpu.device);
  return details ? details->supported_clocks() : nullptr;
}

SubjectList PagesOf(const Subject& gpu, bool uncorrected) {
  const FieldValue count =
      Read(gpu, uncorrected ? Metric::kRetiredUncorrectedPages : Metric::kRetiredCorrectedPages);
  SubjectList list{.absent = count.absent};
  if (!list.absent.empty()) return list;
  const fb::NvidiaDetails* details = library::StoredNvidiaDetails(*gpu.device);
  if (const auto* pages = details ? details->retired_pages() : nullptr) {
    for (const fb::RetiredPage* page : *pages) {
      if (page->uncorrected() == uncorrected)
        list.items.emplace_back(gpu).page = {page->address(), page->unix_seconds(), uncorrected};
    }
  }
  if (static_cast<double>(list.items.size()) < count.number) list.absent = kNotRead;
  return list;
}

}  // namespace

SubjectList Instances(const Subject& gpu) {
  SubjectList list;
  for (int position = 0; const gpuward_device* instance : PartitionsOf(gpu.device)) {
    if (HasMigInstances(*gpu.device) && instance->reachable != 0)
      list.items.emplace_back(*gpu.node, ListingEntry{instance, position++});
  }
  return list;
}

SubjectList Processes(const Subject& gpu) {
  SubjectList list = ProcessesOf(gpu, true);
  std::ranges::sort(list.items, {}, [](const Subject& item) {
    return std::pair(item.process->device, item.process->pid);
  });
  return list;
}

SubjectList ComputeProcesses(const Subject& gpu) { return ProcessesOf(gpu, false); }

SubjectList AccountedProcesses(const Subject& gpu) {
  const FieldValue enabled = Read(gpu, Property::kAccountingEnabled);
  if (enabled.number == 0 || enabled.absent == kNotAvailable) return {};
  return {.absent = enabled.absent.empty() ? kNotRead : enabled.absent};
}

SubjectList MemoryClocks(const Subject& gpu) {
  SubjectList list;
  if (const auto* runs = ClockRunsOf(gpu)) {
    for (const fb::ClockRun* run : *runs) {
      if (list.items.empty() || list.items.back().memory_clock != run->memory())
        list.items.emplace_back(gpu).memory_clock = run->memory();
    }
  }
  if (list.items.empty()) {
    // The agent reads the supported clocks together with the properties of the clocks.
    const std::string_view reason = Read(gpu, Property::kMaxVideoClock).absent;
    list.absent = reason.empty() ? kNotAvailable : reason;
  }
  return list;
}

SubjectList CoreClocks(const Subject& memory_clock) {
  SubjectList list;
  for (const fb::ClockRun* run : *ClockRunsOf(memory_clock)) {
    if (run->memory() != memory_clock.memory_clock) continue;
    for (unsigned i = 0; i < run->count() && list.items.size() < kMaxClocks; ++i)
      list.items.emplace_back(memory_clock).core_clock = run->highest() - i * run->step();
  }
  return list;
}

SubjectList ClockPairs(const Subject& gpu) {
  const SubjectList memory_clocks = MemoryClocks(gpu);
  SubjectList list{.absent = memory_clocks.absent};
  for (const Subject& memory_clock : memory_clocks.items)
    std::ranges::copy(CoreClocks(memory_clock).items, std::back_inserter(list.items));
  return list;
}

SubjectList CorrectedPages(const Subject& gpu) { return PagesOf(gpu, false); }
SubjectList UncorrectedPages(const Subject& gpu) { return PagesOf(gpu, true); }

SubjectList RetiredPages(const Subject& gpu) {
  SubjectList list;
  for (const bool uncorrected : {false, true}) {
    const SubjectList pages = PagesOf(gpu, uncorrected);
    std::ranges::copy(pages.items, std::back_inserter(list.items));
    if (pages.absent.empty()) continue;
    Subject& unknown = list.items.emplace_back(gpu);
    unknown.page.uncorrected = uncorrected;
    unknown.absent = pages.absent;
  }
  return list;
}

}  // namespace gpuward::compat::smi::lists
