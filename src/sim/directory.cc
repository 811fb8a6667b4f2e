#include "sim/directory.h"

#include <unistd.h>

#include <cstdio>
#include <span>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "sim/kernel_log.h"
#include "sim/scenario.h"
#include "sim/tree_writer.h"

namespace gpuward::sim {
namespace {

// The entry of a real process links to these files in the real /proc. Its descriptors are
// simulated.
constexpr std::array kProcessFiles{"comm", "status", "stat", "cgroup", "io", "environ"};

// Removes only the files that the simulator creates, in case the directory was named by mistake.
void RemoveProcessEntry(const std::string& entry) {
  if (unlink(entry.c_str()) == 0) return;  // A process with a context has only a link.
  for (const char* file : kProcessFiles) unlink(fmt::format("{}/{}", entry, file).c_str());
  std::remove(entry.c_str());
}

Result<> LinkStandIn(const std::string& directory, std::string_view built, std::string_view name) {
  const std::string library =
      PathBesideProgram(fmt::format("../lib/gpuward/sim/{}{}", built, name));
  if (!Exists(library)) return FailWithErrno("cannot find the stand-in library {}", library);
  TRY(MakeDirectories(directory + "/lib", 0755));
  return UpdateSymlink(library, fmt::format("{}/lib/{}", directory, name));
}

// The slots of unused GPUs are not written, so they remain a hole in the sparse file.
Result<> WriteState(const std::string& path, const SimState& state) {
  const std::string draft = path + ".new";
  const auto* begin = reinterpret_cast<const char*>(&state);
  TRY(WriteIfChanged(draft,
                     {begin, reinterpret_cast<const char*>(state.gpus.data() + state.gpu_count)}));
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
  if (const SimState* running = MapState(directory + kStateFile);
      options.keep && running && running->scenario_hash == hash) {
    return LinkLibraries(directory, *running);
  }
  if (in_use && !options.force) {
    return Fail("a program is using the simulation in " + directory,
                "stop it first, with `gpuward agent --stop` if it is the agent");
  }
  const std::unique_ptr<SimState> state = TRY(ParseScenario(text, scenario));
  state->scenario_hash = hash;

  const std::vector<std::string> found = ListDirectory(directory);
  if (std::ranges::count(found, "proc") + std::ranges::count(found, "lib") +
              std::ranges::count(found, "root") >
          0 &&
      !Exists(directory + kStateFile)) {
    return BadInput(directory + " holds something other than a simulation",
                    "name an empty directory");
  }
  TRY(MakeDirectories(directory, 0755));
  TRY(WriteState(directory + kStateFile, *state));
  TRY(WriteIfChanged(directory + kKernelLogFile, ""));
  for (const std::string& pid : ListDirectory(directory + "/proc")) {
    if (ParseInteger(pid)) RemoveProcessEntry(fmt::format("{}/proc/{}", directory, pid));
  }
  for (const SimGpu& gpu : state->Gpus()) {
    TRY(LogFailedStart(directory, gpu));
    for (const SimProcess& process : gpu.ProcessSlots()) {
      TRY(CreateProcEntry(directory, process.pid, process.name.View(), geteuid()));
    }
  }
  TRY(WriteTree(directory, *TRY(Attach(directory))));
  return LinkLibraries(directory, *state);
}

Result<SimState*> Attach(const std::string& directory) {
  const std::string path = directory + kStateFile;
  if (SimState* state = MapState(path)) return state;
  if (Exists(path) && access(path.c_str(), W_OK) != 0)
    return FailWithErrno("cannot change {}", path);
  return Fail(
      "no simulation is in " + directory,
      "start one with `gpuward agent --simulate h100`, or name its directory in GPUWARD_SIM_DIR");
}

Result<> LinkLibraries(const std::string& directory, const SimState& state) {
  TRY(LinkStandIn(directory, "", "libgpuward-kernel.so"));
  TRY(LinkStandIn(directory, "", "libgpuward-opencl.so"));
  TRY(LinkStandIn(directory, "", "libze_gpuward.so"));
  TRY(UpdateSymlink(PathBesideProgram("gpuward-sim"), directory + "/lib/nvidia-smi"));
  const bool others_only =
      state.gpu_count > 0 &&
      std::ranges::count(state.Gpus(), KernelDriver::kNvidia, &SimGpu::driver) == 0;
  if (state.driver == SimDriverState::kAbsent || others_only) {
    unlink((directory + "/lib/libnvidia-ml.so.1").c_str());
    unlink((directory + "/lib/libcuda.so.1").c_str());
    return {};
  }
  TRY(LinkStandIn(directory, "", "libcuda.so.1"));
  const bool old = ParseInteger(Split(state.driver_version.View(), '.').front()) < 460;
  return LinkStandIn(directory, old ? "r450/" : "current/", "libnvidia-ml.so.1");
}

Result<> CreateProcEntry(const std::string& directory, std::uint32_t pid, std::string_view name,
                         std::uint32_t uid, std::string_view cgroup) {
  const std::string entry = fmt::format("{}/proc/{}", directory, pid);
  RemoveProcessEntry(entry);
  TRY(MakeDirectories(entry, 0755));
  if (!cgroup.empty()) TRY(WriteIfChanged(entry + "/cgroup", fmt::format("0::{}\n", cgroup)));
  if (name.empty()) {
    for (const char* file : kProcessFiles) {
      const std::string path = fmt::format("{}/{}", entry, file);
      if (!Exists(path)) TRY(UpdateSymlink(fmt::format("/proc/{}/{}", pid, file), path));
    }
    return {};
  }
  TRY(WriteIfChanged(entry + "/comm", fmt::format("{}\n", name)));
  return WriteIfChanged(entry + "/status",
                        fmt::format("Pid:\t{0}\nUid:\t{1}\t{1}\t{1}\t{1}\n", pid, uid));
}

}  // namespace gpuward::sim
