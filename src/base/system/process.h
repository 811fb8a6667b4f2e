// This process's surroundings, and starting others.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward {

std::string_view Version();
std::string HostName();

/// An environment variable. One that is set but empty counts as not set.
std::optional<std::string> Environment(const std::string& name);

/// A path relative to the directory that holds the running program.
std::string BesideThisProgram(std::string_view name);

/// The program in PATH, or else in `more`, which is written like it. Empty if there is none.
std::string FindProgram(std::string_view name, std::string_view more);

struct Launch {
  std::vector<std::string> arguments;  ///< The first is the program's path.
  int input = -1;                      ///< Its stdin; /dev/null if negative.
  int output = -1;                     ///< Its stdout; /dev/null if negative.
  int errors = 2;                      ///< Its stderr.
  int channel = -1;                    ///< Its descriptor `kChannelFd`, if not negative.
  bool ends_with_us = false;           ///< It is killed when the thread that started it ends.
};

inline constexpr int kChannelFd = 3;

/// Starts a child in a session of its own, so that the terminal's signals pass it by. It inherits
/// the environment, but no signal dispositions and no descriptors besides those named.
Result<pid_t> Spawn(const Launch& launch);

/// What a child has written to a file in memory, up to 1 MiB.
Result<std::string> Rewound(const Fd& file);

/// Runs a program to its end and gives its stdout. Its stderr is the error if it fails.
Result<std::string> Capture(const std::vector<std::string>& arguments);

/// Turns a failed gpuward program's stderr back into the error that it printed.
Failure FailLike(int wait_status, std::string_view its_stderr);

/// Becomes another program. Returns only if that fails.
Failure Execute(const std::vector<std::string>& arguments);

/// "was killed by signal 11 (Segmentation fault)", "exited with status 1".
std::string DescribeExit(int wait_status);

/// Closes every descriptor from `first` up. Safe between fork and exec.
void CloseDescriptorsFrom(int first);

/// Opens /dev/null on any of 0, 1 and 2 that is closed, so that no file is mistaken for them.
void FillStandardDescriptors();

/// Lets this process open as many as it may, and gives that number.
std::size_t RaiseDescriptorLimit();

}  // namespace gpuward
