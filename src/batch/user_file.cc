#include "batch/user_file.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/system/file.h"
#include "base/time/clock.h"

namespace gpuward::batch {
namespace {

constexpr int kMaxTries = 100;
constexpr std::chrono::seconds kTimeout{3};

/// Returns 0 or an errno. Call it only in a child process, because it gives up root's rights.
int SwitchUserAndWrite(const User& user, const std::string& stem, std::string_view extension,
                       std::string_view text, mode_t mode) {
  if (user.uid != geteuid() &&
      ((initgroups(user.name.c_str(), user.gid) != 0 && setgroups(1, &user.gid) != 0) ||
       setgid(user.gid) != 0 || setuid(user.uid) != 0)) {
    return errno;
  }
  for (int number = 1; number <= kMaxTries; ++number) {
    const std::string path =
        fmt::format("{}{}{}", stem, number == 1 ? "" : fmt::format(".{}", number), extension);
    // With O_EXCL no link is followed.
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (file) return WriteAll(file.Get(), text) ? 0 : errno;
    if (errno != EEXIST) break;
  }
  return errno;
}

}  // namespace

Result<> WriteAsUser(const User& user, const std::string& stem, std::string_view extension,
                     std::string_view text, mode_t mode) {
  const pid_t writer = fork();
  if (writer == 0) _exit(SwitchUserAndWrite(user, stem, extension, text, mode));
  int code = errno;
  // There is a timeout because the file system may hang, and the user can suspend the writer.
  if (int status = 0; writer > 0 && PollFor(kTimeout, [&] {
                        return waitpid(writer, &status, WNOHANG) == writer;
                      })) {
    code = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
  } else if (writer > 0) {
    kill(writer, SIGKILL);
    code = ETIMEDOUT;
  }
  if (code == 0) return {};
  return FailWithSystemCode(code,
                            fmt::format("cannot write {}{} as UID {}", stem, extension, user.uid));
}

}  // namespace gpuward::batch
