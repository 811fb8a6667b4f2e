#include "agent/jobs/job_notes.h"

#include <unistd.h>

#include "base/log.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "config/directories.h"
#include "host/sysfs.h"
#include "wire/records/records.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kMaxNoteBytes = std::size_t{1} << 20;
// Every epilog writes its note before it asks the agent. If a job is still running this long after
// its note, the epilog got no answer.
constexpr std::chrono::seconds kEpilogTimeout{6};

/// Removes the prologs' notes, and returns the jobs of those notes that are from this boot.
std::vector<Job> TakeNotedStarts(const std::string& runtime_dir, const std::string& boot_id) {
  const std::string directory = runtime_dir + config::kStartedJobsDirectory;
  std::vector<Job> jobs;
  for (const std::string& name : ListDirectory(directory)) {
    if (!name.ends_with(config::kStartedJobSuffix)) continue;  // The note is still being written.
    const std::string path = fmt::format("{}/{}", directory, name);
    const Result<std::string> bytes = ReadFile(path, kMaxNoteBytes);
    // A note that cannot be removed would start its job again in every round.
    if (unlink(path.c_str()) != 0) continue;
    std::optional<Job> job = wire::DecodeRecord<Job>(bytes.value_or(""));
    if (!job) LogWarning("{} cannot be read, so its job is not recorded", path);
    if (job && job->AsOwner() && job->boot_id == boot_id) jobs.push_back(*std::move(job));
  }
  return jobs;
}

}  // namespace

std::optional<std::chrono::nanoseconds> NotedEnd(const std::string& runtime_dir, const Job& job) {
  const auto time =
      ParseInteger(ReadAttribute(config::EndedJobFile(runtime_dir, EnumName(job.kind), job.id)));
  return time.transform([](std::int64_t count) { return std::chrono::nanoseconds(count); });
}

void ApplyJobNotes(const std::string& runtime_dir, const Node& node, JobTracker& jobs,
                   const std::function<std::int64_t()>& next_serial) {
  const auto noted_end = [&](const Job& job) { return NotedEnd(runtime_dir, job); };
  if (!jobs.Running().empty() && !ListDirectory(runtime_dir + config::kEndedJobsDirectory).empty())
    jobs.EndLate(noted_end, node.taken_at - kEpilogTimeout);
  for (Job& job : TakeNotedStarts(runtime_dir, node.boot_id)) {
    job.serial = next_serial();
    const auto ended_at = noted_end(job);
    jobs.StartLate(std::move(job), ended_at, node);
  }
}

}  // namespace gpuward::agent
