#include "cli/source/local_agent.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/process.h"
#include "base/system/unix_socket.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestFirstRound = 15s;
constexpr auto kLongestStart = 30s;
constexpr auto kTimeToLeave = 3s;

/// 0 if an agent is there, even one that is stopped. Otherwise the errno.
int Knock(const std::string& directory) {
  const Result<Fd> socket = ConnectUnix(directory + config::kSocketFile);
  return socket || socket.error().system_code == EAGAIN ? 0 : socket.error().system_code;
}

std::optional<Node> Decoded(const Result<std::string>& bytes) {
  auto node = wire::Decode(bytes.value_or(""));
  return node ? std::optional(*std::move(node)) : std::nullopt;
}

Result<wire::UsageReply> RecordsIn(const Result<std::string>& answer) {
  auto records = wire::DecodeRecord<wire::UsageReply>(TRY(answer));
  if (!records) return Fail("the agent's answer is damaged");
  return *std::move(records);
}

std::optional<Node> Stored(const std::string& path) {
  return Decoded(ReadFile(path, wire::kLargestSnapshot));
}

// The file needs nothing of the agent. But it may be private, or the disk too full to update it.
std::optional<Node> Latest(const std::string& directory) {
  std::optional<Node> stored = Stored(directory + wire::kFullFile);
  if (stored && !IsStale(*stored, SinceBoot(), BootId())) return stored;
  if (auto fetched = Decoded(api::FetchSnapshot(directory + config::kSocketFile))) return fetched;
  return stored ? stored : Stored(directory + wire::kPublicFile);
}

}  // namespace

Result<NodeSource> NodeSource::Open(const config::Flags& flags, Need need) {
  NodeSource source;
  source.need_ = need;
  source.flags_ = flags;
  Result<config::Config> config = config::Load(flags);
  if (!config) source.config_error_ = config.error();
  source.config_ = config ? *std::move(config) : TRY(config::LoadToFindAgent(flags));
  return source;
}

Result<Node> NodeSource::Read() {
  // On-demand agents that this process has outlived.
  std::erase_if(spawned_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  Result<std::optional<Node>> found;
  PollFor(kLongestStart, [&] {
    for (const std::string& directory : config::RuntimeDirectories(config_)) {
      found = Consult(directory);
      if (found->has_value()) return true;
    }
    found = need_ == Need::kAnyAgent ? StartOnDemand()
                                     : Fail("no agent is running, and this needs one",
                                            "start one with `gpuward agent --background`");
    return !found || found->has_value();
  });
  std::optional<Node> node = TRY(std::move(found));
  if (!node) return Fail("no agent could be started in time", "run `gpuward agent` to see why");
  Expire(*node, SinceBoot(), BootId());
  return *std::move(node);
}

std::string NodeSource::Directory() const {
  if (!directory_.empty()) return directory_;
  const std::vector<std::string> all = config::RuntimeDirectories(config_);
  const auto found = std::ranges::find(all, 0, Knock);
  return found == all.end() ? all.back() : *found;
}

Result<wire::UsageReply> NodeSource::Ask(std::string_view route,
                                         const api::Parameters& parameters) const {
  return RecordsIn(Call("GET", route, parameters, timeout_));
}

Result<wire::UsageReply> NodeSource::Tell(std::string_view route,
                                          const api::Parameters& parameters) const {
  return RecordsIn(Call("POST", route, parameters, timeout_));
}

Result<std::string> NodeSource::Call(std::string_view method, std::string_view route,
                                     const api::Parameters& parameters,
                                     std::chrono::nanoseconds timeout) const {
  return api::Ask(Directory() + config::kSocketFile, method, route, parameters,
                  std::chrono::ceil<std::chrono::milliseconds>(timeout));
}

Result<Node> NodeSource::ReadAfresh() {
  const auto asked_at = SinceBoot();
  const bool told = Tell(api::kAttendRoute, {{"round", "now"}}).has_value();
  Result<Node> node;
  // The agent has waited for the round already. Its file may be a moment behind.
  PollFor(told ? 200ms : 1100ms, [&] {
    node = Read();
    return !node || std::ranges::all_of(node->gpus, [&](const Gpu& gpu) {
      return !IsUp(gpu) || gpu.sample.read_at >= asked_at;
    });
  });
  return node;
}

std::optional<Node> NodeSource::Consult(const std::string& directory) {
  directory_ = directory;
  if (const int error = Knock(directory); error != 0) {
    // A container may be given the public directory alone. A refusal, though, means a dead agent.
    const std::string file = directory + wire::kPublicFile;
    std::optional<Node> node = error == ECONNREFUSED ? std::nullopt : Stored(file);
    if (!node || !Suits(*node)) return std::nullopt;
    // Where that is mounted read-only no agent could take over, so stale is all there is to say.
    const bool mounted = access(file.c_str(), W_OK) != 0 && errno == EROFS;
    return mounted || !IsStale(*node, SinceBoot(), BootId()) ? node : std::nullopt;
  }
  std::optional<Node> node;
  PollFor(kLongestFirstRound, [&] {
    node = Latest(directory);
    const bool left = !node || node->max_age == 0s;
    if (left || !Suits(*node)) node.reset();
    return !node || node->ready || IsStale(*node, SinceBoot(), BootId()) || Knock(directory) != 0;
  });
  return node;
}

bool NodeSource::Suits(const Node& node) const {
  if (node.source == Source::kOnDemand)
    return need_ == Need::kAnyAgent && node.agent.fingerprint == config_.fingerprint;
  return config_.simulate.empty() || config_.simulate == node.simulation;
}

std::vector<std::string> NodeSource::Overruled(const Node& node) const {
  // An on-demand agent is used only if it suits, and a public snapshot says nothing of its agent.
  if (node.source == Source::kOnDemand || node.agent.pid == 0) return {};
  std::vector<std::string> warnings;
  const auto compare = [&](std::string_view key, const std::string& ours, const std::string& its) {
    if (!flags_.contains(key) || ours == its) return;
    warnings.push_back(fmt::format("the running agent's {} is {}, so {} has no effect", key,
                                   its.empty() ? "none" : its, ours));
  };
  if (!config_error_) compare("config", config_.file, node.agent.config_file);
  compare("node_name", config_.node_name, node.name);
  compare("nvml_library", config_.nvml_library, node.agent.nvml_library);
  compare("sysroot", config_.sysroot, node.agent.sysroot);
  return warnings;
}

Result<std::optional<Node>> NodeSource::StartOnDemand() {
  if (config_error_) return Failure(*config_error_);
  const std::string directory = TRY(config::PrepareRuntimeDirectory(config_));
  // Held until the answer is in hand, so that a caller with other settings cannot take it away.
  const Fd lock = TRY(config::TryStartLock(directory));
  if (!lock) return std::nullopt;
  if (auto node = Consult(directory)) return node;

  if (Knock(directory) == 0) {
    const std::optional<Node> other = Latest(directory);
    if (other && other->source == Source::kAgent && !Suits(*other)) {
      return Fail(fmt::format("the agent with PID {} runs in {}, and is not simulating {}",
                              other->agent.pid, directory, config_.simulate),
                  "give the simulation a --runtime-dir of its own");
    }
    std::ignore = api::AskToYield(directory + config::kSocketFile);
    if (!PollFor(kTimeToLeave, [&] { return Knock(directory) != 0; })) {
      return Fail("the agent in " + directory + " neither answers for these settings nor leaves",
                  "stop it with `gpuward agent --stop`");
    }
  }
  // It serves every caller, so a slow `watch` must not slow it.
  config::Flags flags = flags_;
  if (config_.interval > 1s) flags["interval"] = "1s";
  TRY(SpawnAgent(flags, directory));
  return Consult(directory);
}

Result<> NodeSource::SpawnAgent(config::Flags flags, const std::string& directory) {
  flags["runtime_dir"] = directory;
  std::vector<std::string> command = config::ToArguments(flags);
  command.insert(command.begin(), {BesideThisProgram("gpuward-agent"), "--on-demand"});
  const Fd errors(memfd_create("stderr", MFD_CLOEXEC));
  const pid_t pid = TRY(Spawn({.arguments = command, .errors = errors.Get()}));

  int status = 0;
  bool ended = false;
  PollFor(kLongestStart,
          [&] { return Knock(directory) == 0 || (ended = waitpid(pid, &status, WNOHANG) != 0); });
  if (!ended) {
    spawned_.push_back(pid);
    return {};
  }
  return FailLike(status, Rewound(errors).value_or(""));
}

}  // namespace gpuward::cli
