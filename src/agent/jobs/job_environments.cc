#include "agent/jobs/job_environments.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "agent/jobs/cgroup.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "host/procfs.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;
// The kernel rounds a process's start time down to a clock tick.
constexpr auto kStartTimeSlack = 1s;
constexpr auto kMinSearchInterval = 50ms;
constexpr auto kMaxSearchInterval = 10s;

bool IsInOtherJob(const std::string& process, const Job& job) {
  const std::vector<Owner> owners =
      OwnersInCgroups(ReadFile(process + "/cgroup", kMaxFileBytes).value_or(""));
  return !owners.empty() && owners.front().kind == OwnerKind::kSlurm &&
         owners.front().id != job.id && owners.front().id != job.alias;
}

/// Returns the directories of the processes that may be the job's, oldest first. The oldest is
/// usually the batch script's shell, which does not use a GPU and so does not get stuck in one.
std::vector<std::string> PossibleProcessesOf(const std::string& proc_root, const Job& job) {
  std::multimap<std::chrono::nanoseconds, std::string> by_start;
  ForEachEntry(proc_root, [&](std::string_view name) {
    std::string process = fmt::format("{}/{}", proc_root, name);
    struct stat status{};
    if (!ParseUnsigned(name) || stat(process.c_str(), &status) != 0 || status.st_uid != job.uid)
      return;
    const std::optional<ProcessStat> facts = ReadProcessStat(process);
    if (facts && facts->started_at + kStartTimeSlack >= job.started_at &&
        !IsInOtherJob(process, job))
      by_start.emplace(facts->started_at, std::move(process));
  });
  std::vector<std::string> processes;
  for (auto& [start, process] : by_start) processes.push_back(std::move(process));
  return processes;
}

/// `prefix` is the variable's name and the equals sign.
std::string ValueIn(std::span<const std::string_view> variables, std::string_view prefix) {
  for (const std::string_view variable : variables) {
    if (variable.starts_with(prefix))
      return std::string(TruncateToBytes(variable.substr(prefix.size()), kMaxJobTextBytes));
  }
  return {};
}

/// Most jobs start a process at once, but an interactive allocation may have none for hours.
std::chrono::nanoseconds SearchInterval(std::chrono::nanoseconds age_of_job) {
  return std::clamp<std::chrono::nanoseconds>(age_of_job / 10, kMinSearchInterval,
                                              kMaxSearchInterval);
}

}  // namespace

std::optional<JobEnvironment> FindJobEnvironment(const std::string& proc_root, const Job& job) {
  for (const std::string& process : PossibleProcessesOf(proc_root, job)) {
    const std::string text = ReadFile(process + "/environ", kMaxFileBytes).value_or("");
    const std::vector<std::string_view> variables = Split(text, '\0');
    JobEnvironment found{ValueIn(variables, "SLURM_JOB_NAME="),
                         ValueIn(variables, "SLURM_JOB_ACCOUNT=")};
    if (ValueIn(variables, "SLURM_JOB_ID=") == job.id && !found.name.empty()) return found;
  }
  return std::nullopt;
}

/// What a search's thread shares with the `JobEnvironments`.
struct JobEnvironments::Answer {
  static void Await(const std::weak_ptr<Answer>& wanted, const std::string& proc_root,
                    const Job& job) {
    while (!wanted.expired()) {
      std::optional<JobEnvironment> environment = FindJobEnvironment(proc_root, job);
      if (const auto answer = environment ? wanted.lock() : nullptr) {
        const std::scoped_lock lock(answer->mutex);
        answer->found = std::move(environment);
        return;
      }
      std::this_thread::sleep_for(SearchInterval(SinceBoot() - job.started_at));
    }
  }

  std::mutex mutex;
  std::optional<JobEnvironment> found;
};

void JobEnvironments::Fill(std::span<Job> running) {
  std::erase_if(searches_, [&](const auto& entry) {
    const auto job = std::ranges::find(running, entry.first, &Job::serial);
    return job == running.end() || !job->name.empty();
  });
  for (Job& job : running) {
    if (job.kind != JobKind::kSlurm || !job.name.empty()) continue;
    Search& search = searches_[job.serial];
    if (!search.answer) {
      search.answer = std::make_shared<Answer>();
      search.worker.Post([wanted = std::weak_ptr(search.answer), proc_root = proc_root_, job] {
        Answer::Await(wanted, proc_root, job);
      });
    }
    const std::scoped_lock lock(search.answer->mutex);
    const std::optional<JobEnvironment>& found = search.answer->found;
    if (!found) continue;
    job.name = found->name;
    // The prolog's account comes from Slurm itself, so the job's own word never replaces it.
    if (job.labels.account.empty()) job.labels.account = found->account;
  }
}

}  // namespace gpuward::agent
