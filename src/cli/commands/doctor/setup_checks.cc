#include "cli/commands/doctor/setup_checks.h"

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "host/sysfs.h"
#include "model/event.h"
#include "model/fleet.h"
#include "model/notification_target.h"
#include "model/otlp.h"
#include "net/tcp.h"

namespace gpuward::cli {
namespace {

using enum CheckLevel;

std::string HintFor(const DriverStatus& driver, const config::Config& config,
                    const std::string& library) {
  if (!TraitsOf(driver.vendor).uses_nvml) return "look in the kernel log and in the agent's log";
  switch (driver.state) {
    case DriverState::kAbsent:
      return "for NVIDIA's GPUs, install their driver or name its library with --nvml-library, and "
             "start a container with `--gpus all`; AMD's and Intel's need /sys; with no GPU, try "
             "`gpuward --simulate mixed`";
    case DriverState::kNotLoaded:
      return "run `modprobe nvidia`; if that fails, rebuild the module for this kernel. The agent "
             "then finds the driver by itself";
    case DriverState::kMismatch: {
      const std::string loaded = ReadAttribute(config.sysroot + "/sys/module/nvidia/version");
      return fmt::format(
          "the driver was upgraded while the old module{} is loaded: reboot, or stop all programs "
          "that "
          "use the GPUs and reload the module",
          loaded.empty() ? "" : " " + loaded);
    }
    case DriverState::kNotPermitted:
      return "give the agent's user access to /dev/nvidia*, usually through the group video";
    case DriverState::kUnresponsive:
    case DriverState::kStarting:
      return "look for Xids in the kernel log; if the driver is only slow, run "
             "nvidia-persistenced; "
             "otherwise reboot";
    case DriverState::kOk:
    case DriverState::kError:
      break;
  }
  return fmt::format(
      "check that {} is NVIDIA's library, and look in the kernel log; a container that has lost "
      "its devices must be restarted",
      library);
}

SetupCheck CheckOfNotifyWarning(std::string_view warning) {
  return {kFault, "notify_failing", std::string(warning),
          "check the target and its URL, and try it with `gpuward notify test NAME`; the messages "
          "are kept until it works"};
}

SetupCheck CheckOfWarning(const std::string& warning) {
  if (warning.starts_with(kNotConnectedPrefix)) {
    return {kFault, "not_connected", warning,
            "check that the server runs and can be reached; if it has revoked this node, "
            "run `gpuward join` again"};
  }
  if (warning.starts_with(kNotNotifyingPrefix)) return CheckOfNotifyWarning(warning);
  if (warning.starts_with(kOtlpFailsPrefix)) {
    return {kFault, "otlp_failing", warning,
            "check the receiver and `gpuward config check`, and look in the agent's log for the "
            "receiver's own message"};
  }
  if (warning.starts_with(kOtelVariablePrefix)) {
    return {kFault, "otlp_variable", warning,
            "correct the agent's environment and restart it; if the variable is meant for another "
            "program, put `otlp: off` in the config"};
  }
  if (warning.starts_with(kOnChangeFailsPrefix)) {
    return {kFault, "on_change_failing", warning,
            "look in the agent's log for the command's own errors, and correct the command"};
  }
  return {kNote, "warning", warning,
          "if that is not intended, edit the config and send the agent SIGHUP"};
}

void CheckAgent(const Node& node, const config::Config& config, std::vector<SetupCheck>& checks) {
  const AgentInfo& agent = node.agent;
  if (IsStale(node, SinceBoot(), BootId())) {
    checks.push_back({kFault, "agent_stale",
                      fmt::format("the agent with PID {} has stopped reporting", agent.pid),
                      "if it is suspended, send it SIGCONT; otherwise restart it"});
  } else if (node.source == SnapshotOrigin::kAgent) {
    checks.push_back({kOk, "agent",
                      agent.pid == 0
                          ? "an agent outside this container shares its public snapshot"
                          : fmt::format("an agent runs with PID {}{}{}", agent.pid,
                                        agent.config_file.empty() ? " and no config file"
                                                                  : " and " + agent.config_file,
                                        agent.url.empty() ? "" : ", serving " + agent.url)});
  } else {
    checks.push_back({kNote, "no_agent",
                      "no agent runs, so commands start one on demand and /metrics is not served",
                      "start one with `gpuward agent --background`"});
    const auto port = config.listen ? net::ListenTcp(config.listen->host, config.listen->port)
                                    : net::TcpListener();
    if (!port)
      checks.push_back({kNote, "port_unavailable", "an agent " + port.error().message,
                        "choose another address with --listen"});
  }
  if (!agent.version.empty() && agent.version != Version()) {
    checks.push_back({kNote, "version_skew",
                      fmt::format("the agent is version {}, but this program is version {}",
                                  agent.version, Version()),
                      "restart the agent"});
  }
  if (!agent.config_error.empty()) {
    checks.push_back(
        {kFault, "reload_failed",
         "the agent could not reload, and would not start again: " + agent.config_error,
         "correct the file and send the agent SIGHUP"});
  }
  for (const std::string& warning : agent.warnings) {
    if (!agent.config_error.empty() && warning.ends_with(agent.config_error)) continue;
    checks.push_back(CheckOfWarning(warning));
  }
}

/// Adds one check that names all GPUs whose sample satisfies `has`.
template <typename Trait>
void AddCheckForGpus(const Node& node, std::vector<SetupCheck>& checks, SetupCheck check,
                     Trait has) {
  std::vector<std::string> names;
  for (const Gpu& gpu : node.gpus) {
    if (has(gpu.sample)) names.push_back(DisplayName(gpu));
  }
  if (names.empty()) return;
  check.message = Join(names, ", ") + ": " + check.message;
  checks.push_back(std::move(check));
}

void CheckGpus(const Node& node, std::vector<SetupCheck>& checks) {
  if (const auto healthy = std::ranges::count(node.gpus, Health::kOk, &Gpu::health); healthy > 0) {
    checks.push_back({kOk, "gpus", fmt::format("{} of {} GPUs are ok", healthy, node.gpus.size())});
  }
  for (const Gpu& gpu : node.gpus) {
    // This metric is read only through the render node, so its note says why that cannot be opened.
    if (const std::string_view problem = FindMetricNote(gpu, Metric::kWedged); !problem.empty()) {
      checks.push_back({kNote, "no_render_node",
                        fmt::format("{} shows no memory: {}", DisplayName(gpu), problem)});
    }
    for (const HealthReason& reason : gpu.reasons) {
      // These findings have one cause for all GPUs, and that cause has its own check.
      if (reason.code == "agent_stale" || reason.code == "driver_unavailable") continue;
      checks.push_back(
          {gpu.health == Health::kWarning ? kNote : kFault, reason.code,
           fmt::format("{} is {}: {}", DisplayName(gpu), EnumName(gpu.health), reason.message),
           reason.action});
    }
  }
  AddCheckForGpus(
      node, checks,
      {kNote, "not_permitted", "the driver withholds some readings",
       "`gpuward explain METRIC` says what each reading needs; usually the agent must run as root"},
      [](const Sample& s) {
        return std::ranges::any_of(Catalogue(), [&](auto& m) {
          return IsAbsent(s.readings[m.id], Missing::kNotPermitted);
        });
      });
  AddCheckForGpus(
      node, checks,
      {kNote, "processes_hidden",
       "processes cannot be named, because they are in another PID namespace or hidden",
       "run the agent in the host's PID namespace, or mount the host's /proc and name it "
       "with --proc-root"},
      [](const Sample& s) {
        return std::ranges::any_of(s.processes, [](auto& p) { return p.name.empty(); });
      });
  AddCheckForGpus(
      node, checks,
      {kNote, "mig_without_instances", "MIG is on but there is no instance, so nothing can run",
       "create instances, or turn MIG off"},
      [](const Sample& s) {
        return s.compute_mode && s.readings.IsSet(Metric::kPartitioningEnabled) &&
               s.partitions.empty();
      });
  AddCheckForGpus(
      node, checks,
      {kNote, "partitions_hidden", "it is partitioned, but KFD shows none of its partitions",
       "a container needs /dev/kfd and each partition's render node"},
      [](const Sample& s) {
        return !s.compute_mode && s.readings.IsSet(Metric::kPartitioningEnabled) &&
               s.partitions.empty();
      });
  AddCheckForGpus(node, checks, {kNote, "suspended", "asleep, and not woken to be read"},
                  [](const Sample& s) { return s.suspended; });
  AddCheckForGpus(node, checks,
                  {kNote, "compute_prohibited", "the compute mode forbids all work",
                   "if that is not intended, use `gpuward set --compute-mode default`"},
                  [](const Sample& s) { return s.compute_mode == ComputeMode::kProhibited; });
  if (node.source == SnapshotOrigin::kOnDemand) {
    AddCheckForGpus(
        node, checks,
        {kNote, "persistence_off", "persistence mode is off, so each first use can take seconds",
         "run an agent, or nvidia-persistenced"},
        [](const Sample& s) { return s.readings[Metric::kPersistenceEnabled] == 0; });
  }
}

}  // namespace

std::vector<SetupCheck> CheckNode(const Node& node, const config::Config& config) {
  std::vector<SetupCheck> checks;
  if (!node.simulation.empty())
    checks.push_back({kNote, "simulated", "this node is SIMULATED: " + node.simulation});
  CheckAgent(node, config, checks);
  for (const DriverStatus& driver : node.drivers) {
    const std::string name = fmt::format("{} driver", TraitsOf(driver.vendor).name);
    if (driver.state != DriverState::kOk) {
      checks.push_back({kFault, fmt::format("driver_{}", EnumName(driver.state)),
                        "the " + DescribeDriver(driver),
                        HintFor(driver, config, node.agent.nvml_library)});
    } else if (node.gpus.empty() && &driver == &node.drivers.back()) {
      checks.push_back(
          {kFault, "no_gpu", "the " + name + " works, but there is no GPU to show",
           "check devices.include and devices.exclude, and which devices the container was given"});
    } else {
      checks.push_back({kOk, "driver", name + " " + driver.version});
    }
  }
  for (const HealthReason& finding : node.findings) {
    // A driver has its own check above.
    if (finding.severity == Health::kOk || finding.code == kDriverUnusableCode) continue;
    checks.push_back({finding.severity == Health::kWarning ? kNote : kFault, finding.code,
                      finding.message, finding.action});
  }
  CheckGpus(node, checks);
  return checks;
}

std::vector<SetupCheck> CheckServerNotifications(const config::Config& config) {
  constexpr std::size_t kMaxBytes = std::size_t{1} << 20;
  const std::string warnings =
      ReadFile(config::StateDirectory(config) + kNotificationWarningsFile, kMaxBytes).value_or("");
  std::vector<SetupCheck> checks;
  for (const std::string_view line : Split(warnings, '\n')) {
    if (line.starts_with(kNotNotifyingPrefix)) checks.push_back(CheckOfNotifyWarning(line));
  }
  return checks;
}

}  // namespace gpuward::cli
