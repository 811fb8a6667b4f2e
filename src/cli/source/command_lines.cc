#include "cli/source/command_lines.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/procfs.h"

namespace gpuward::cli {
namespace {

constexpr std::chrono::seconds kTimeout{1};
constexpr std::size_t kMaxChildren = 64;
constexpr std::size_t kMaxBytes = std::size_t{128} << 10;

/// A child process that is copying one command line into `output`.
struct PendingRead {
  ProcessKey key;
  pid_t child;
  Fd output;
  bool done = false;
};

/// Opens the file only if the PID still belongs to this process under `root`.
Fd OpenCommandLine(const std::string& root, const Process& process, bool same_pids) {
  const std::string directory = fmt::format("{}/{}", root, process.pid);
  // The file is opened before the checks, so it keeps referring to the process that is checked.
  Fd file(open((directory + "/cmdline").c_str(), O_RDONLY | O_CLOEXEC));
  const auto stat = ReadProcessStat(directory);
  if (!stat || stat->started_at != process.started_at) return {};
  // Across namespaces, a process with the same PID could have started in the same clock tick.
  if (!same_pids && ReadFile(directory + "/comm", 4096).value_or("") != process.name + '\n')
    return {};
  return file;
}

/// Runs in a child that was forked from a program with threads, so it makes only system calls.
[[noreturn]] void CopyAndExit(int from, int to) {
  // A child that is stuck must not keep the caller's pipes open.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(standard);
  std::array<char, 4096> bytes;
  for (std::size_t left = kMaxBytes; left > 0;) {
    const ssize_t size = read(from, bytes.data(), std::min(left, bytes.size()));
    if (size <= 0 || write(to, bytes.data(), size) != size) break;
    left -= size;
  }
  _exit(0);
}

bool HasExited(pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; }

std::vector<std::string> WordsOf(std::string_view bytes) {
  // A process that has overwritten its title pads it with zero bytes.
  while (bytes.ends_with('\0')) bytes.remove_suffix(1);
  if (bytes.empty()) return {};
  const std::vector<std::string_view> words = Split(bytes, '\0');
  return {words.begin(), words.end()};
}

/// Returns nothing if the file is not open, or no child can be started.
std::optional<PendingRead> StartRead(ProcessKey key, const Fd& file) {
  Fd output(file ? memfd_create("command line", MFD_CLOEXEC) : -1);
  const pid_t child = output ? fork() : -1;
  if (child == 0) CopyAndExit(file.Get(), output.Get());
  if (child < 0) return std::nullopt;
  return PendingRead{key, child, std::move(output)};
}

/// Waits for the reads, and moves their results to `lines`. The children that take too long are
/// killed, and are added to `stuck`.
void FinishReads(std::vector<PendingRead> pending, CommandLines& lines,
                 std::map<ProcessKey, pid_t>& stuck) {
  PollFor(kTimeout, [&] {
    for (PendingRead& read : pending) read.done = read.done || HasExited(read.child);
    return std::ranges::all_of(pending, &PendingRead::done);
  });
  for (const PendingRead& read : pending) {
    if (read.done) {
      lines[read.key].words = WordsOf(ReadCapturedOutput(read.output).value_or(""));
    } else {
      lines[read.key].timed_out = true;
      kill(read.child, SIGKILL);
      stuck[read.key] = read.child;
    }
  }
}

}  // namespace

CommandLines CommandLineReader::Read(std::span<const Process* const> processes, bool same_pids) {
  std::erase_if(stuck_children_, [](const auto& stuck) { return HasExited(stuck.second); });
  CommandLines lines;
  std::vector<PendingRead> pending;
  for (const Process* process : processes) {
    const ProcessKey key = KeyOf(*process);
    const auto [line, is_new] = lines.try_emplace(key);
    // Without a name, the agent has not found that the driver's PID means this process.
    if (!is_new || process->name.empty()) continue;
    line->second.timed_out = stuck_children_.contains(key);
    if (line->second.timed_out) continue;

    Fd file = proc_root_.empty() ? Fd() : OpenCommandLine(proc_root_, *process, same_pids);
    if (!file) file = OpenCommandLine("/proc", *process, same_pids);
    if (auto read = StartRead(key, file)) pending.push_back(*std::move(read));
    if (pending.size() == kMaxChildren)
      FinishReads(std::exchange(pending, {}), lines, stuck_children_);
  }
  FinishReads(std::move(pending), lines, stuck_children_);
  return lines;
}

}  // namespace gpuward::cli
