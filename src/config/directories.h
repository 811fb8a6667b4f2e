// Locates the runtime directory, which holds the agent's socket and snapshots, and the state
// directory, which holds what has to survive a reboot.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"
#include "config/config.h"

namespace gpuward::config {

inline constexpr const char* kSystemState = "/var/lib/gpuward";

// These paths are relative to the runtime directory.
inline constexpr const char* kSocketFile = "/agent.sock";
inline constexpr const char* kAgentLockFile = "/agent.lock";
inline constexpr const char* kSimulationDirectory = "/sim";
inline constexpr const char* kStartedJobsDirectory = "/started";
inline constexpr const char* kStartedJobSuffix = ".job";
inline constexpr const char* kEndedJobsDirectory = "/ended";
inline constexpr const char* kPodClaimsFile = "/pod-claims";
inline constexpr const char* kKubeSocketFile = "/kube.sock";
inline constexpr const char* kKubeLockFile = "/kube.lock";

// These paths are relative to the state directory.
inline constexpr const char* kEnrolmentFile = "/enrolment";
inline constexpr const char* kServerDirectory = "/server";
inline constexpr const char* kAdminTokenFile = "/server/admin.token";
inline constexpr const char* kServerUrlFile = "/server/url";

/// Returns the directories in which a client looks for an agent, in order. If a directory is
/// configured, the list has only that directory. Otherwise the directories are the system's, this
/// user's, and the current batch job's.
std::vector<std::string> RuntimeDirectories(const Config& config);

/// Returns the runtime directory for this user's agent, and creates it if it is missing.
Result<std::string> PrepareRuntimeDirectory(const Config& config);

/// Keeps other clients from starting an agent in the directory until the descriptor is closed. The
/// descriptor is empty if another client holds the lock. A running agent holds a different lock.
Result<Fd> TryStartLock(const std::string& runtime_dir);

/// Returns the file in which a scheduler's hook records that a job has started, if no agent runs.
std::string StartedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id);

/// Returns the file in which a scheduler's hook records that a job has ended, if no agent runs. The
/// file holds the time in nanoseconds since boot.
std::string EndedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id);

/// Returns the state directory, which may not exist until something has been stored.
std::string StateDirectory(const Config& config);

}  // namespace gpuward::config
