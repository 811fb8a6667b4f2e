#include "host/procfs.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward {

std::string OwnPidNamespace() { return LinkTarget("/proc/self/ns/pid"); }

std::optional<ProcessStat> ReadProcessStat(const std::string& directory) {
  // Fields are counted from the end of the name, because the name may hold spaces and brackets.
  constexpr std::size_t kState = 0;
  constexpr std::size_t kParent = 1;
  // Each of these two is a time in user mode, and is followed by the time in the kernel.
  constexpr std::size_t kCpuTime = 11;
  constexpr std::size_t kReapedCpuTime = 13;
  constexpr std::size_t kStart = 19;
  const Fd file(open((directory + "/stat").c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 1024> bytes;
  const ssize_t size = file ? read(file.Get(), bytes.data(), bytes.size()) : 0;
  const std::string_view text(bytes.data(), std::max<ssize_t>(size, 0));
  const auto fields = Split(Trim(text.substr(text.rfind(')') + 1)), ' ');
  if (fields.size() <= kStart) return std::nullopt;
  const auto parent = ParseInteger(fields[kParent]);
  const auto ticks = ParseUnsigned(fields[kStart]);
  if (!parent || !ticks) return std::nullopt;
  const std::uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  const auto cpu_time_at = [&](std::size_t field) {
    return std::chrono::nanoseconds(tick * (ParseUnsigned(fields[field]).value_or(0) +
                                            ParseUnsigned(fields[field + 1]).value_or(0)));
  };
  return ProcessStat{static_cast<pid_t>(*parent), std::chrono::nanoseconds(*ticks * tick),
                     cpu_time_at(kCpuTime), cpu_time_at(kReapedCpuTime), fields[kState] == "D"};
}

std::optional<double> ValueAfter(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + label.size());
  return ParseNumber(text.substr(0, text.find('\n')));
}

std::optional<std::uint32_t> RealUid(std::string_view status) {
  constexpr std::string_view kLabel = "\nUid:";
  const std::size_t at = status.find(kLabel);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view ids = Trim(status.substr(at + kLabel.size()));
  const auto uid = ParseUnsigned(ids.substr(0, ids.find_first_of(" \t\n")));
  if (!uid || *uid > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*uid);
}

bool KillIfSameProcess(pid_t pid, std::chrono::nanoseconds started_at) {
  const std::string directory = fmt::format("/proc/{}", pid);
  // The directory is opened before the check, so its descriptor refers to the checked process even
  // if the PID is reused afterwards.
  const Result<Fd> process = Open(directory, O_RDONLY | O_DIRECTORY);
  const auto stat = ReadProcessStat(directory);
  if (!process || !stat || stat->started_at != started_at) return false;
  if (syscall(SYS_pidfd_send_signal, process->Get(), SIGKILL, nullptr, 0) == 0) return true;
  return errno == ENOSYS && kill(pid, SIGKILL) == 0;  // Linux has that call only from 5.1 on.
}

}  // namespace gpuward
