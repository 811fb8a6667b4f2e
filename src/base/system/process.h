// The environment of this process, and ways to start other programs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward {

/// Returns gpuward's version.
std::string_view Version();
std::string HostName();

/// Returns the value of an environment variable. An empty variable counts as not set.
std::optional<std::string> GetEnvironmentVariable(const std::string& name);

/// Returns the path of `name` in the directory that holds the running program.
std::string PathBesideProgram(std::string_view name);

/// Searches PATH and then `extra_path`, which is also a list of directories separated by colons.
/// Returns the program's path, or an empty string if the program is not found.
std::string FindProgram(std::string_view name, std::string_view extra_path);

/// Says which program `Spawn` starts, and which descriptors the child gets.
struct SpawnOptions {
  std::vector<std::string> arguments;  ///< The first argument is the program's path.
  int input = -1;                      ///< The child's stdin. A negative value means /dev/null.
  int output = -1;                     ///< The child's stdout. A negative value means /dev/null.
  int errors = 2;                      ///< The child's stderr.
  int channel = -1;                    ///< Unless negative, it becomes the child's `kChannelFd`.
  bool dies_with_parent = false;       ///< Kills the child when the thread that started it ends.
};

/// The descriptor over which a child, such as a probe, exchanges messages with its parent.
inline constexpr int kChannelFd = 3;

/// Starts a child in a session of its own, so that the terminal's signals do not reach it. The
/// child inherits the environment, but no signal dispositions and only the descriptors in
/// `options`.
Result<pid_t> Spawn(const SpawnOptions& options);

/// Reads a child's output from the start of the memory file that captured it. More than 1 MiB is an
/// error.
Result<std::string> ReadCapturedOutput(const Fd& file);

/// Runs a program, waits for it to exit, and returns its stdout. If the program fails, the error is
/// made from its stderr.
Result<std::string> RunAndCaptureOutput(const std::vector<std::string>& arguments);

/// Turns a failed gpuward program's stderr back into the error that it printed.
Failure FailWithChildError(int wait_status, std::string_view stderr_text);

/// Replaces this process with another program, as execvp does. It returns only on failure.
Failure Execute(const std::vector<std::string>& arguments);

/// Returns a phrase such as "was killed by signal 11 (Segmentation fault)" or "exited with status
/// 1".
std::string DescribeExit(int wait_status);

/// Closes every descriptor from `first` up. It is safe to call between fork and exec.
void CloseDescriptorsFrom(int first);

/// Opens /dev/null on each of the descriptors 0, 1 and 2 that is closed. Otherwise a file that is
/// opened later could get one of those numbers, and be mistaken for a standard stream.
void FillStandardDescriptors();

/// Raises this process's limit on open files to the hard limit, and returns the new limit.
std::size_t RaiseDescriptorLimit();

}  // namespace gpuward
