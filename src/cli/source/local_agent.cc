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

constexpr auto kFirstRoundTimeout = 15s;
constexpr auto kStartTimeout = 30s;
constexpr auto kExitTimeout = 3s;

/// Returns 0 if an agent listens in the directory, even a suspended agent. Otherwise returns errno.
int TryConnect(const std::string& directory) {
  const Result<Fd> socket = ConnectUnix(directory + config::kSocketFile);
  return socket || socket.error().system_code == EAGAIN ? 0 : socket.error().system_code;
}

std::optional<Node> DecodeSnapshot(const Result<std::string>& bytes) {
  auto node = wire::Decode(bytes.value_or(""));
  return node ? std::optional(*std::move(node)) : std::nullopt;
}

Result<wire::UsageReply> DecodeUsageReply(const Result<std::string>& answer) {
  auto records = wire::DecodeRecord<wire::UsageReply>(TRY(answer));
  if (!records) return Fail("the agent's answer is damaged");
  return *std::move(records);
}

std::optional<Node> ReadSnapshotFile(const std::string& path) {
  return DecodeSnapshot(ReadFile(path, wire::kMaxSnapshotBytes));
}

// Prefers the snapshot file, which can be read without the agent's help. It asks the agent if the
// file is private, or is stale because the disk is full.
std::optional<Node> LatestSnapshot(const std::string& directory) {
  std::optional<Node> stored = ReadSnapshotFile(directory + wire::kFullFile);
  if (stored && !IsStale(*stored, SinceBoot(), BootId())) return stored;
  if (auto fetched = DecodeSnapshot(api::FetchSnapshot(directory + config::kSocketFile)))
    return fetched;
  return stored ? stored : ReadSnapshotFile(directory + wire::kPublicFile);
}

}  // namespace

Result<LocalAgent> LocalAgent::Open(const config::FlagValues& flags, AgentKind kind) {
  LocalAgent agent;
  agent.kind_ = kind;
  agent.flags_ = flags;
  Result<config::Config> config = config::Load(flags);
  if (!config) agent.config_error_ = config.error();
  agent.config_ = config ? *std::move(config) : TRY(config::LoadToFindAgent(flags));
  return agent;
}

Result<Node> LocalAgent::Read() {
  // Reap the on-demand agents that have exited.
  std::erase_if(spawned_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  Result<std::optional<Node>> found;
  PollFor(kStartTimeout, [&] {
    for (const std::string& directory : config::RuntimeDirectories(config_)) {
      found = ReadFrom(directory);
      if (found->has_value()) return true;
    }
    found = kind_ == AgentKind::kAny ? StartOnDemand()
                                     : Fail("no agent is running, and this command needs one",
                                            "start one with `gpuward agent --background`");
    return !found || found->has_value();
  });
  std::optional<Node> node = TRY(std::move(found));
  if (!node) return Fail("no agent could be started in time", "run `gpuward agent` to see why");
  ExpireReadings(*node, SinceBoot(), BootId());
  return *std::move(node);
}

std::string LocalAgent::Directory() const {
  if (!directory_.empty()) return directory_;
  const std::vector<std::string> all = config::RuntimeDirectories(config_);
  const auto found = std::ranges::find(all, 0, TryConnect);
  return found == all.end() ? all.back() : *found;
}

Result<wire::UsageReply> LocalAgent::Get(std::string_view route,
                                         const api::QueryParameters& parameters) const {
  return DecodeUsageReply(Call("GET", route, parameters, timeout_));
}

Result<wire::UsageReply> LocalAgent::Post(std::string_view route,
                                          const api::QueryParameters& parameters) const {
  return DecodeUsageReply(Call("POST", route, parameters, timeout_));
}

Result<std::string> LocalAgent::Call(std::string_view method, std::string_view route,
                                     const api::QueryParameters& parameters,
                                     std::chrono::nanoseconds timeout) const {
  return api::CallAgent(Directory() + config::kSocketFile, method, route, parameters,
                        std::chrono::ceil<std::chrono::milliseconds>(timeout));
}

Result<Node> LocalAgent::ReadNewRound() {
  const auto asked_at = SinceBoot();
  const bool acknowledged = Post(api::kFastSamplingRoute, {{"round", "now"}}).has_value();
  Result<Node> node;
  // If the agent acknowledged, the round is complete, but its file may be a moment behind.
  PollFor(acknowledged ? 200ms : 1100ms, [&] {
    node = Read();
    return !node || std::ranges::all_of(node->gpus, [&](const Gpu& gpu) {
      return !IsUp(gpu) || gpu.sample.read_at >= asked_at;
    });
  });
  return node;
}

std::optional<Node> LocalAgent::ReadFrom(const std::string& directory) {
  directory_ = directory;
  if (const int error = TryConnect(directory); error != 0) {
    // A container may have only the public directory, and no socket. A refused connection, however,
    // means that the agent has died.
    const std::string file = directory + wire::kPublicFile;
    std::optional<Node> node = error == ECONNREFUSED ? std::nullopt : ReadSnapshotFile(file);
    if (!node || !IsAcceptable(*node)) return std::nullopt;
    // No agent can start in a read-only mount, so a stale snapshot is the best answer there.
    const bool mounted = access(file.c_str(), W_OK) != 0 && errno == EROFS;
    return mounted || !IsStale(*node, SinceBoot(), BootId()) ? node : std::nullopt;
  }
  std::optional<Node> node;
  PollFor(kFirstRoundTimeout, [&] {
    node = LatestSnapshot(directory);
    const bool has_exited = !node || node->max_age == 0s;
    if (has_exited || !IsAcceptable(*node)) node.reset();
    return !node || node->ready || IsStale(*node, SinceBoot(), BootId()) ||
           TryConnect(directory) != 0;
  });
  return node;
}

bool LocalAgent::IsAcceptable(const Node& node) const {
  if (node.source == SnapshotOrigin::kOnDemand)
    return kind_ == AgentKind::kAny && node.agent.fingerprint == config_.fingerprint;
  return config_.simulate.empty() || config_.simulate == node.simulation;
}

std::vector<std::string> LocalAgent::IgnoredFlags(const Node& node) const {
  // An on-demand agent always has our settings, and a public snapshot omits its agent's settings.
  if (node.source == SnapshotOrigin::kOnDemand || node.agent.pid == 0) return {};
  std::vector<std::string> warnings;
  const auto compare = [&](std::string_view key, const std::string& requested,
                           const std::string& running) {
    if (!flags_.contains(key) || requested == running) return;
    warnings.push_back(fmt::format("the running agent's {} is {}, so {} has no effect", key,
                                   running.empty() ? "none" : running, requested));
  };
  if (!config_error_) compare("config", config_.file, node.agent.config_file);
  compare("node_name", config_.node_name, node.name);
  compare("nvml_library", config_.nvml_library, node.agent.nvml_library);
  compare("sysroot", config_.sysroot, node.agent.sysroot);
  return warnings;
}

Result<std::optional<Node>> LocalAgent::StartOnDemand() {
  if (config_error_) return Failure(*config_error_);
  const std::string directory = TRY(config::PrepareRuntimeDirectory(config_));
  // The lock is held until the snapshot is read, so that a caller with other settings cannot
  // replace the agent first.
  const Fd lock = TRY(config::TryStartLock(directory));
  if (!lock) return std::nullopt;
  if (auto node = ReadFrom(directory)) return node;

  if (TryConnect(directory) == 0) {
    const std::optional<Node> other = LatestSnapshot(directory);
    if (other && other->source == SnapshotOrigin::kAgent && !IsAcceptable(*other)) {
      return Fail(fmt::format("the agent with PID {} runs in {}, and is not simulating {}",
                              other->agent.pid, directory, config_.simulate),
                  "give the simulation a --runtime-dir of its own");
    }
    std::ignore = api::AskAgentToExit(directory + config::kSocketFile);
    if (!PollFor(kExitTimeout, [&] { return TryConnect(directory) != 0; })) {
      return Fail("the agent in " + directory +
                      " cannot be used with these settings, and did not exit when asked",
                  "stop it with `gpuward agent --stop`");
    }
  }
  // The agent serves other callers too, so a slow `watch` must not slow its rounds.
  config::FlagValues flags = flags_;
  if (config_.interval > 1s) flags["interval"] = "1s";
  TRY(SpawnAgent(flags, directory));
  return ReadFrom(directory);
}

Result<> LocalAgent::SpawnAgent(config::FlagValues flags, const std::string& directory) {
  flags["runtime_dir"] = directory;
  std::vector<std::string> command = config::ToArguments(flags);
  command.insert(command.begin(), {PathBesideProgram("gpuward-agent"), "--on-demand"});
  const Fd errors(memfd_create("stderr", MFD_CLOEXEC));
  const pid_t pid = TRY(Spawn({.arguments = command, .errors = errors.Get()}));

  int status = 0;
  bool ended = false;
  PollFor(kStartTimeout, [&] {
    return TryConnect(directory) == 0 || (ended = waitpid(pid, &status, WNOHANG) != 0);
  });
  if (!ended) {
    spawned_.push_back(pid);
    return {};
  }
  return FailWithChildError(status, ReadCapturedOutput(errors).value_or(""));
}

}  // namespace gpuward::cli
