#include "cli/commands/run/process_tree.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::cli {
namespace {

// Each generation prints its PID and waits for its child. The last one waits for stdin to close.
constexpr const char* kLineage =
    R"(echo $$; if [ "$1" = 1 ]; then read -r _; else sh -c "$0" "$0" $(($1 - 1)); fi; exit 0)";

bool ContainsGeneration(std::size_t depth) {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  EXPECT_EQ(pipe(in.data()) + pipe(out.data()), 0);
  const std::string count = std::to_string(depth);
  const pid_t child = fork();
  if (child == 0) {
    dup2(in[0], STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    close(in[1]);
    execl("/bin/sh", "sh", "-c", kLineage, kLineage, count.c_str(), nullptr);
    _exit(1);
  }
  close(in[0]);
  close(out[1]);
  std::string pid;
  for (char byte = 0; depth > 0 && read(out[0], &byte, 1) == 1;) {
    pid += byte;
    if (byte == '\n' && --depth > 0) pid.clear();
  }
  const bool found = ProcessTree().Contains({.pid = static_cast<std::uint32_t>(std::stoul(pid))});
  close(in[1]);
  close(out[0]);
  waitpid(child, nullptr, 0);
  return found;
}

TEST(ProcessTree, FindsDescendantsUpToTheDepthLimit) {
  const std::size_t limit = Limit("Generations of processes under `run`");
  EXPECT_TRUE(ContainsGeneration(limit));
  EXPECT_FALSE(ContainsGeneration(limit + 1));
}

}  // namespace
}  // namespace gpuward::cli
