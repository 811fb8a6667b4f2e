#include "sim/directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <span>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/time.h"
#include "sim/scenario.h"

namespace gpuward::sim {
namespace {

Result<> Write(const std::string& path, std::string_view bytes) {
  const Fd file = TRY(Open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0644));
  return WriteAll(file.Get(), bytes);
}

Result<> Link(const std::string& target, const std::string& path) {
  if (LinkTarget(path) == target) return {};
  unlink(path.c_str());
  if (symlink(target.c_str(), path.c_str()) != 0) return FailWithErrno("cannot create {}", path);
  return {};
}

// Only what `LayProcess` makes, so that a directory named by mistake loses nothing else.
void RemoveProcessEntry(const std::string& entry) {
  if (LinkTarget(entry).empty()) {
    unlink((entry + "/comm").c_str());
    unlink((entry + "/status").c_str());
  }
  std::remove(entry.c_str());
}

// The slots of GPUs that do not exist stay a hole in the file.
Result<> WriteState(const std::string& path, const State& state) {
  const std::string draft = path + ".new";
  const auto* begin = reinterpret_cast<const char*>(&state);
  TRY(Write(draft, {begin, reinterpret_cast<const char*>(state.gpus.data() + state.gpu_count)}));
  if (truncate(draft.c_str(), sizeof state) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    return FailWithErrno("cannot write {}", path);
  }
  return {};
}

}  // namespace

Result<> Start(const std::string& directory, const std::string& scenario, StartOptions options) {
  const bool in_use = IsMapped(directory + kStateFile);
  const std::string text = TRY(ScenarioText(scenario));
  const std::size_t hash = std::hash<std::string>()(BootId() + scenario + text);
  if (const State* running = MapState(directory + kStateFile);
      options.keep && running && running->scenario_hash == hash) {
    return LayLibrary(directory, *running);
  }
  if (in_use && !options.force) {
    return Fail("a program is using the simulation in " + directory,
                "stop it first, with `gpuward agent --stop` if it is the agent");
  }
  const std::unique_ptr<State> state = TRY(ParseScenario(text, scenario));
  state->scenario_hash = hash;

  const std::vector<std::string> found = ListDirectory(directory);
  if (std::ranges::count(found, "proc") + std::ranges::count(found, "lib") > 0 &&
      !Exists(directory + kStateFile)) {
    return Refuse(directory + " holds something other than a simulation",
                  "name an empty directory");
  }
  TRY(MakeDirectories(directory, 0755));
  TRY(WriteState(directory + kStateFile, *state));
  for (const std::string& pid : ListDirectory(directory + "/proc")) {
    if (ParseInteger(pid)) RemoveProcessEntry(fmt::format("{}/proc/{}", directory, pid));
  }
  for (const Gpu& gpu : std::span(state->gpus).first(state->gpu_count)) {
    for (const Process& process : std::span(gpu.processes).first(gpu.process_slots_used)) {
      TRY(LayProcess(directory, process.pid, process.name.View(), geteuid()));
    }
  }
  return LayLibrary(directory, *state);
}

Result<State*> Attach(const std::string& directory) {
  const std::string path = directory + kStateFile;
  if (State* state = MapState(path)) return state;
  if (Exists(path) && access(path.c_str(), W_OK) != 0)
    return FailWithErrno("cannot change {}", path);
  return Fail(
      "no simulation is in " + directory,
      "start one with `gpuward agent --simulate h100`, or name its directory in GPUWARD_SIM_DIR");
}

Result<> LayLibrary(const std::string& directory, const State& state) {
  const std::string path = directory + "/lib/libnvidia-ml.so.1";
  if (state.driver == DriverState::kAbsent) {
    unlink(path.c_str());
    return {};
  }
  const bool old = ParseInteger(Split(state.driver_version.View(), '.').front()) < 460;
  const std::string library = BesideThisProgram(
      fmt::format("../lib/gpuward/sim/{}/libnvidia-ml.so.1", old ? "r450" : "current"));
  if (!Exists(library)) return FailWithErrno("cannot find the stand-in library {}", library);
  TRY(MakeDirectories(directory + "/lib", 0755));
  return Link(library, path);
}

Result<> LayProcess(const std::string& directory, std::uint32_t pid, std::string_view name,
                    std::uint32_t uid) {
  const std::string entry = fmt::format("{}/proc/{}", directory, pid);
  TRY(MakeDirectories(directory + "/proc", 0755));
  RemoveProcessEntry(entry);
  if (name.empty()) return Link(fmt::format("/proc/{}", pid), entry);
  TRY(MakeDirectories(entry, 0755));
  TRY(Write(entry + "/comm", fmt::format("{}\n", name)));
  return Write(entry + "/status", fmt::format("Pid:\t{0}\nUid:\t{1}\t{1}\t{1}\t{1}\n", pid, uid));
}

}  // namespace gpuward::sim
