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

constexpr std::size_t kLargestNote = std::size_t{1} << 20;

}  // namespace

std::optional<std::chrono::nanoseconds> NotedEnd(const std::string& runtime_dir, const Job& job) {
  const auto time =
      ParseInteger(ReadAttribute(config::EndedJobFile(runtime_dir, Word(job.kind), job.id)));
  return time.transform([](std::int64_t count) { return std::chrono::nanoseconds(count); });
}

std::vector<Job> TakeNotedStarts(const std::string& runtime_dir, const std::string& boot_id) {
  const std::string directory = runtime_dir + config::kStartedJobsDirectory;
  std::vector<Job> jobs;
  for (const std::string& name : ListDirectory(directory)) {
    if (!name.ends_with(config::kStartedJobSuffix)) continue;  // It is still being written.
    const std::string path = fmt::format("{}/{}", directory, name);
    const Result<std::string> bytes = ReadFile(path, kLargestNote);
    // A note that cannot be removed would start its job anew in every round.
    if (unlink(path.c_str()) != 0) continue;
    std::optional<Job> job = wire::DecodeRecord<Job>(bytes.value_or(""));
    if (!job) LogWarning("{} cannot be read, so its job is not recorded", path);
    if (job && job->AsOwner() && job->boot_id == boot_id) jobs.push_back(*std::move(job));
  }
  return jobs;
}

}  // namespace gpuward::agent
