// Where the agent and its clients meet, and where the agent keeps its state.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"
#include "config/config.h"

namespace gpuward::config {

inline constexpr const char* kSystemState = "/var/lib/gpuward";

/// Under the runtime directory, beside the snapshots.
inline constexpr const char* kSocketFile = "/agent.sock";
inline constexpr const char* kAgentLockFile = "/agent.lock";
inline constexpr const char* kSimulationDirectory = "/sim";
inline constexpr const char* kStartedJobsDirectory = "/started";
inline constexpr const char* kStartedJobSuffix = ".job";
inline constexpr const char* kEndedJobsDirectory = "/ended";
inline constexpr const char* kPodClaimsFile = "/pod-claims";
inline constexpr const char* kKubeSocketFile = "/kube.sock";
inline constexpr const char* kKubeLockFile = "/kube.lock";

/// Under the state directory.
inline constexpr const char* kEnrolmentFile = "/enrolment";
inline constexpr const char* kServerDirectory = "/server";
inline constexpr const char* kAdminTokenFile = "/server/admin.token";
inline constexpr const char* kServerUrlFile = "/server/url";

/// Where a client looks for an agent, in order: the directory given, or else the system's and then
/// this user's own, and in a batch job that job's.
std::vector<std::string> RuntimeDirectories(const Config& config);

/// The directory in which this user's agent runs, made if need be.
Result<std::string> PrepareRuntimeDirectory(const Config& config);

/// Keeps others from starting an agent there until the descriptor is closed. The descriptor is
/// empty if somebody else holds the lock. Not the agent's own lock: this one only orders the
/// starters.
Result<Fd> TryStartLock(const std::string& runtime_dir);

/// Where a hook that finds no agent leaves the record of a job that has started.
std::string StartedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id);

/// Where a hook that finds no agent leaves the time, in nanoseconds since boot, at which a job
/// ended.
std::string EndedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id);

/// Not made until there is something to store.
std::string StateDirectory(const Config& config);

}  // namespace gpuward::config
