#include "agent/instance_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "api/client.h"
#include "base/system/unix_socket.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "wire/snapshot/codec.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kExitTimeout = 10s;

struct flock WholeFile() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  return lock;
}

bool TryLock(const Fd& file) {
  const struct flock lock = WholeFile();
  return fcntl(file.Get(), F_SETLK, &lock) == 0;
}

/// Returns the PID of the lock's holder, which is 0 if the holder is in an invisible PID namespace.
std::optional<pid_t> HolderOf(const Fd& file) {
  struct flock lock = WholeFile();
  if (fcntl(file.Get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

Failure AlreadyRunning(const std::string& directory, pid_t pid) {
  if (pid <= 0) {
    const auto node =
        wire::Decode(api::FetchSnapshot(directory + config::kSocketFile).value_or(""));
    pid = node ? node->agent.pid : 0;
  }
  return Fail(fmt::format("an agent is already running in {}, with PID {}", directory,
                          pid > 0 ? std::to_string(pid) : "unknown"),
              "stop it with `gpuward agent --stop`, or give this agent another --runtime-dir");
}

}  // namespace

Result<Fd> LockRuntimeDirectory(const std::string& directory, bool displace) {
  const std::string socket = directory + config::kSocketFile;
  // Other users must not read the file, because read access is enough to hold a lock on it.
  Result<Fd> file = Open(directory + config::kAgentLockFile, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  if (!file) return ConnectUnix(socket) ? AlreadyRunning(directory, 0) : std::move(file);
  if (TryLock(*file)) return file;
  if (errno != EAGAIN && errno != EACCES) return FailWithErrno("cannot lock {}", directory);

  // An agent that no longer listens is about to exit.
  const bool exiting = (displace && api::AskAgentToExit(socket)) || !ConnectUnix(socket);
  if (exiting && PollFor(3s, [&] { return TryLock(*file); })) return file;
  return AlreadyRunning(directory, HolderOf(*file).value_or(0));
}

Result<std::optional<pid_t>> StopAgent(const std::string& directory) {
  const Result<Fd> file = Open(directory + config::kAgentLockFile, O_RDWR);
  if (!file && file.error().system_code == ENOENT) return std::nullopt;
  if (!file) return Fail(file.error().message, "stop the agent as the user that it runs as");
  const std::optional<pid_t> pid = HolderOf(*file);
  if (!pid) return std::nullopt;
  if (*pid <= 0) return Fail("the agent is in another container", "stop it from there");
  if (kill(*pid, SIGTERM) != 0 && errno != ESRCH)
    return FailWithErrno("cannot signal PID {}", *pid);
  kill(*pid, SIGCONT);
  if (!PollFor(kExitTimeout, [&] { return HolderOf(*file) != pid; })) {
    return Fail(
        fmt::format("the agent with PID {} has not exited after {} s", *pid, kExitTimeout.count()));
  }
  return pid;
}

}  // namespace gpuward::agent
