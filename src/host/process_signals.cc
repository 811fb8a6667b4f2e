#include "host/process_signals.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/system/file.h"
#include "host/procfs.h"

namespace gpuward {
namespace {

// The major numbers of the devices /dev/pts/N.
constexpr unsigned kFirstTerminalMajor = 136;
constexpr unsigned kLastTerminalMajor = 143;

}  // namespace

Result<> SignalIfSameProcess(std::uint32_t pid, std::chrono::nanoseconds started_at,
                             std::string_view name, int number) {
  const std::string directory = fmt::format("/proc/{}", pid);
  // The handle is opened before the checks, so it keeps referring to the process that is checked.
  const Result<Fd> handle = Open(directory, O_RDONLY | O_DIRECTORY);
  const auto stat = ReadProcessStat(directory);
  if (!handle || !stat) return Fail("it has ended");
  if (stat->started_at != started_at ||
      ReadFile(directory + "/comm", 4096).value_or("") != fmt::format("{}\n", name))
    return Fail("another process has its PID here");
  if (syscall(SYS_pidfd_send_signal, handle->Get(), number, nullptr, 0) == 0) return {};
  // Linux has pidfd_send_signal only since 5.1.
  if (errno == ENOSYS && kill(static_cast<pid_t>(pid), number) == 0) return {};
  return FailWithErrno("the kernel refused");
}

Result<> WriteToTerminalOf(std::uint32_t pid, std::chrono::nanoseconds started_at,
                           std::uint32_t uid, std::string_view text) {
  const Failure no_terminal = Fail("its standard error is not a terminal of its user");
  const std::string directory = fmt::format("/proc/{}", pid);
  if (!LinkTarget(directory + "/fd/2").starts_with("/dev/pts/")) return no_terminal;
  // The process can change its descriptor at any time. O_PATH holds on to the file without opening
  // it, so the file that is checked is the file that is written.
  const Fd handle = TRY(Open(directory + "/fd/2", O_PATH));
  struct stat file{};
  if (fstat(handle.Get(), &file) != 0 || !S_ISCHR(file.st_mode) || file.st_uid != uid ||
      major(file.st_rdev) < kFirstTerminalMajor || major(file.st_rdev) > kLastTerminalMajor)
    return no_terminal;
  const auto stat = ReadProcessStat(directory);
  if (!stat || stat->started_at != started_at) return Fail("it has ended");
  const Fd terminal =
      TRY(Open(fmt::format("/proc/self/fd/{}", handle.Get()), O_WRONLY | O_NOCTTY | O_NONBLOCK));
  if (write(terminal.Get(), text.data(), text.size()) != std::ssize(text))
    return Fail("its terminal takes no output");
  return {};
}

}  // namespace gpuward
