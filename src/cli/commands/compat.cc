#include <dlfcn.h>

#include <cstdlib>

#include "base/system/process.h"
#include "cli/commands/commands.h"
#include "config/config.h"

namespace gpuward::cli {
namespace {

/// Whether the command's loader would find a real NVML. This calls none of NVML's functions.
bool HasNvml() { return dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr; }

}  // namespace

Result<ExitStatus> Compat(const CommonOptions& common, const std::vector<std::string>& command,
                          NvmlFrontUse nvml_front) {
  if (command.empty())
    return BadInput("there is no command to run", "write it like `gpuward compat -- nvidia-smi`");
  const std::string fronts = RealPath(PathBesideProgram("../lib/gpuward/compat"));
  setenv("PATH", (fronts + ":" + GetEnvironmentVariable("PATH").value_or("/usr/bin:/bin")).c_str(),
         1);
  // A real NVML is preferred, because NCCL and vLLM need its topology calls, and assume that every
  // GPU which NVML lists is a CUDA device.
  if (nvml_front == NvmlFrontUse::kAlways ||
      (nvml_front == NvmlFrontUse::kIfNvmlIsMissing && !HasNvml())) {
    const auto others = GetEnvironmentVariable("LD_LIBRARY_PATH");
    setenv("LD_LIBRARY_PATH", (others ? fronts + ":" + *others : fronts).c_str(), 1);
  }
  // libgpuward reads no config file, so it needs the runtime directory in its environment.
  if (const auto config = config::LoadToFindAgent(common.flags);
      config && !config->runtime_dir.empty())
    setenv("GPUWARD_RUNTIME_DIR", config->runtime_dir.c_str(), 1);
  for (const config::ConfigOption& option : config::AllOptions()) {
    const auto flag = common.flags.find(option.key);
    if (flag == common.flags.end()) continue;
    // Paths are made absolute, because the command may change its working directory.
    const bool path =
        (option.value_name == "FILE" || option.value_name == "DIR") && Exists(flag->second);
    setenv(option.Variable().c_str(), (path ? AbsolutePath(flag->second) : flag->second).c_str(),
           1);
  }
  Failure failure = Execute(command);
  failure.error().exit_status =
      static_cast<ExitStatus>(failure.error().system_code == ENOENT ? 127 : 126);
  return failure;
}

}  // namespace gpuward::cli
