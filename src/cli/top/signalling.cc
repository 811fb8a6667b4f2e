#include "cli/top/signalling.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "host/procfs.h"

namespace gpuward::cli::top {

Result<> CheckSignallable(const TopData& data, const Process& process) {
  if (data.fleet || !data.node) return Fail("it is on another node");
  const Node& node = *data.node;
  if (data.NodeIsStale()) return Fail("the list of processes is stale");
  if (std::ranges::none_of(node.gpus, [&](const Gpu& gpu) { return HasProcess(gpu, process); }))
    return Fail("it is no longer on a GPU");
  if (data.pid_namespace.empty() || node.agent.pid_namespace != data.pid_namespace)
    return Fail("the agent is in another PID namespace");
  if (process.started_at.count() == 0 || process.name.empty())
    return Fail(node.simulation.empty() ? "the agent cannot see it" : "it is simulated");
  return {};
}

Result<> SendSignal(const Process& process, int number) {
  const std::string directory = fmt::format("/proc/{}", process.pid);
  // The handle is opened before the checks, so it keeps referring to the process that is checked.
  const Result<Fd> handle = Open(directory, O_RDONLY | O_DIRECTORY);
  const auto stat = ReadProcessStat(directory);
  if (!handle || !stat) return Fail("it has ended");
  if (stat->started_at != process.started_at ||
      ReadFile(directory + "/comm", 4096).value_or("") != process.name + '\n')
    return Fail("another process has its PID here");
  if (syscall(SYS_pidfd_send_signal, handle->Get(), number, nullptr, 0) == 0) return {};
  // Linux has pidfd_send_signal only since 5.1.
  if (errno == ENOSYS && kill(static_cast<pid_t>(process.pid), number) == 0) return {};
  return FailWithErrno("the kernel refused");
}

}  // namespace gpuward::cli::top
