#include "model/process_list.h"

#include <algorithm>
#include <map>

#include "model/allocation.h"

namespace gpuward {
namespace {

using std::chrono::nanoseconds;

/// The order makes the smaller of two answers the answer to both questions together.
enum class Answer { kNo, kUnknown, kYes };

Answer AnswerOf(bool yes) { return yes ? Answer::kYes : Answer::kNo; }

Answer IsIdleFor(ProcessOnGpu entry, nanoseconds wanted, nanoseconds now) {
  const Process& process = *entry.process;
  const std::optional<IdleTime> idle = IdleTimeOf(entry);
  if (idle && idle->IsWorking()) return Answer::kNo;
  if (idle && idle->duration >= wanted) return Answer::kYes;
  if (idle && !idle->is_lower_bound) return Answer::kNo;
  const std::optional<nanoseconds> at_most =
      process.worked_at ? now - *process.worked_at : AgeOf(process, now);
  return at_most && *at_most < wanted ? Answer::kNo : Answer::kUnknown;
}

Answer Passes(ProcessOnGpu entry, const ProcessFilter& filter, nanoseconds now) {
  const Process& process = *entry.process;
  Answer answer = Answer::kYes;
  const auto require = [&](Answer one) { answer = std::min(answer, one); };
  if (filter.uid) require(process.uid ? AnswerOf(process.uid == filter.uid) : Answer::kUnknown);
  if (filter.user)
    require(process.user.empty() ? Answer::kUnknown : AnswerOf(process.user == filter.user));
  if (filter.idle_for) require(IsIdleFor(entry, *filter.idle_for, now));
  return answer;
}

}  // namespace

std::optional<nanoseconds> AgeOf(const Process& process, nanoseconds now) {
  if (process.started_at.count() == 0 || process.started_at > now) return std::nullopt;
  return now - process.started_at;
}

std::optional<IdleTime> IdleTimeOf(ProcessOnGpu entry) {
  const Process& process = *entry.process;
  const nanoseconds read_at = entry.gpu->sample.read_at;
  if (process.idle_since) {
    return IdleTime{std::max(read_at - *process.idle_since, nanoseconds()),
                    process.worked_at != process.idle_since};
  }
  if (process.worked_at >= read_at) return IdleTime();
  return std::nullopt;
}

ProcessSelection SelectProcesses(const Node& node, const ProcessFilter& filter) {
  // A process has to pass on all its devices, or one that works on another would count as idle.
  std::map<std::uint32_t, Answer> answers;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) {
      Answer& answer = answers.try_emplace(process.pid, Answer::kYes).first->second;
      answer = std::min(answer, Passes({&gpu, &process}, filter, node.taken_at));
    }
  }
  ProcessSelection selection;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) {
      const Answer answer = answers.at(process.pid);
      if (answer == Answer::kNo) continue;
      (answer == Answer::kYes ? selection.matching : selection.undecided)
          .push_back({&gpu, &process});
    }
  }
  return selection;
}

bool HasHiddenProcesses(const Node& node, const Gpu& gpu) {
  const Sample& sample = gpu.sample;
  const auto lacks = [&](const Readings& readings, std::ptrdiff_t listed) {
    const Reading& running = readings[Metric::kRunningProcesses];
    if (!running) return listed == 0 && InUse(readings);
    return node.processes_shown != ProcessVisibility::kAll &&
           *running > static_cast<double>(listed);
  };
  if (sample.partitions.empty())
    return IsUp(gpu) && lacks(sample.readings, std::ssize(sample.processes));
  return IsUp(gpu) && std::ranges::any_of(sample.partitions, [&](const Partition& partition) {
           return lacks(partition.readings, std::ranges::count(sample.processes, partition.uuid,
                                                               &Process::partition_uuid));
         });
}

void KeepForProcessList(Node& node, VisibleDetails visible) {
  for (Gpu& gpu : node.gpus) {
    gpu.process_energy.clear();
    gpu.sample.memory_samples.clear();
    for (Process& process : gpu.sample.processes) {
      if (!visible.names) process.name.clear();
      if (visible.users) continue;
      process.user.clear();
      process.uid.reset();
    }
  }
}

}  // namespace gpuward
