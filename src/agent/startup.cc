#include "agent/startup.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/agent.h"
#include "agent/instance_lock.h"
#include "agent/readiness_notifier.h"
#include "api/client.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/system/unix_socket.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "config/cuda_library.h"
#include "config/directories.h"
#include "config/file_watch.h"
#include "config/last_good.h"
#include "net/tcp.h"
#include "wire/snapshot/codec.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

void MaskSignals(int how) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&handled, number);
  pthread_sigmask(how, &handled, nullptr);
}

/// Takes the start lock, which keeps the CLI from starting an on-demand agent while this agent
/// takes over. Correctness does not depend on that lock, so the wait for it is limited.
Fd TakeStartLock(const std::string& runtime_dir) {
  Result<Fd> lock;
  PollFor(5s, [&] { return !(lock = config::TryStartLock(runtime_dir)) || *lock; });
  return lock ? *std::move(lock) : Fd();
}

Result<net::TcpListener> Listen(const config::ListenAddress& address) {
  Result<net::TcpListener> listener = net::ListenTcp(address.host, address.port);
  if (!listener)
    listener.error().hint = "choose another address with --listen, or none with --listen off";
  return listener;
}

/// Creates the simulated node's files, and points the agent at them in place of the real node's.
Result<> Simulate(const config::Config& config, AgentSetup& setup) {
  const auto chosen = GetEnvironmentVariable("GPUWARD_SIM_DIR");
  const std::string directory =
      AbsolutePath(chosen.value_or(setup.runtime_dir + config::kSimulationDirectory));
  setenv("GPUWARD_SIM_DIR", directory.c_str(), 1);
  std::vector<std::string> command{PathBesideProgram("gpuward-sim"), "start", "--force",
                                   config.simulate};
  // On-demand agents are short-lived, and injected faults should outlast them.
  if (chosen || setup.source == SnapshotOrigin::kOnDemand) command.emplace_back("--keep");
  TRY(RunAndCaptureOutput(command));
  Machine& machine = setup.machine;
  machine.nvml_library = directory + "/lib/libnvidia-ml.so.1";
  machine.cuda_library = directory + "/lib/libcuda.so.1";
  machine.opencl_library = directory + "/lib/libgpuward-opencl.so";
  machine.device_root = directory + "/nodes";
  machine.nvidia_smi = directory + "/lib/nvidia-smi";
  machine.kernel_stand_in = directory + "/lib/libgpuward-kernel.so";
  setenv("ZE_ENABLE_ALT_DRIVERS", (directory + "/lib/libze_gpuward.so").c_str(), 1);
  if (config.proc_root.empty()) machine.proc_root = directory + "/proc";
  if (config.sysroot == "/" || !Exists(machine.kernel_log))
    machine.kernel_log = directory + "/kmsg";
  // A sysroot that the user chose is kept if it has a sysfs tree, unless the scenario has DRM
  // cards, which exist only in the simulation's tree.
  if (config.sysroot == "/" || !Exists(config.sysroot + "/sys") ||
      Exists(directory + "/root/sys/class/drm"))
    machine.sysroot = directory + "/root";
  return {};
}

/// Returns the suffix for the name of a file that lists GPUs. A simulation's GPUs must never be
/// reported as missing on the real node, or in another built-in scenario.
std::string SuffixOfScenario(const std::string& simulate) {
  if (simulate.empty()) return "";
  return config::IsScenarioFile(simulate) ? "-simulated" : "-simulated-" + simulate;
}

std::string DatabaseName(const std::string& simulate) {
  return simulate.empty() ? "/gpuward.db" : "/" + SuffixOfScenario(simulate).substr(1) + ".db";
}

/// Returns the path of a file in the state directory. A user's on-demand agent falls back to the
/// system's file, so that it follows the same rules as the system's agent.
std::string StateFile(const config::Config& config, AgentMode mode, const std::string& name) {
  const std::string own = config::StateDirectory(config) + name;
  const bool use_system_file =
      mode == AgentMode::kOnDemand && config.state_dir.empty() && !Exists(own);
  return use_system_file ? config::kSystemState + name : own;
}

Result<AgentSetup> MakeSetup(const config::Config& config, AgentMode mode) {
  AgentSetup setup;
  setup.source = mode == AgentMode::kOnDemand ? SnapshotOrigin::kOnDemand : SnapshotOrigin::kAgent;
  setup.otel_variables = config::TakeOtelVariables();
  setup.runtime_dir = TRY(config::PrepareRuntimeDirectory(config));
  setup.machine = {config.nvml_library, config.level_zero_library, config.sysroot,
                   config.proc_root.empty() ? "/proc" : config.proc_root,
                   (config.sysroot == "/" ? "" : config.sysroot) + "/dev/kmsg"};
  setup.machine.cuda_library = config::CudaLibrary(config);
  setup.machine.opencl_library = config.opencl_library;
  const std::string suffix = config.simulate.empty() ? "" : "-simulated";
  if (mode != AgentMode::kOnDemand) {
    const std::string state = config::StateDirectory(config);
    setup.database = state + DatabaseName(config.simulate);
    setup.journal = state + "/audit" + suffix + ".db";
    setup.override_file = state + "/overrides" + suffix;
    setup.enrolment = state + config::kEnrolmentFile;
    setup.drain_file = state + "/drain" + suffix + ".json";
    setup.notifications = state + "/notifications" + suffix + ".db";
  }
  // A simulation must never pin the real filter to cards that do not exist, nor detach real ones.
  setup.pin_file = StateFile(config, mode, "/pins" + suffix + ".json");
  setup.detach_file = StateFile(config, mode, "/detached" + SuffixOfScenario(config.simulate));
  setup.repair_file = StateFile(config, mode, "/repairs" + SuffixOfScenario(config.simulate));
  return setup;
}

}  // namespace

Result<ExitStatus> RunAgent(const config::FlagValues& flags, AgentMode mode, bool follow_config) {
  config::FileWatch watch(config::FileToLoad(flags));
  const Result<config::Config> loaded = config::Load(flags);
  const auto kept = loaded || !follow_config
                        ? loaded
                        : config::Load(flags, config::LastGoodReader(flags, "agent"));
  config::Config config = TRY(kept ? kept : loaded);
  ReadinessNotifier notifier;
  signal(SIGPIPE, SIG_IGN);
  signal(SIGCHLD, SIG_DFL);
  if (mode == AgentMode::kBackground) {
    if (const auto status = TRY(notifier.Detach())) return *status;
  }
  // Signals are blocked until their handlers exist. Without a handler, PID 1 would lose a signal,
  // and SIGHUP would kill any other process.
  MaskSignals(SIG_BLOCK);

  AgentSetup setup = TRY(MakeSetup(config, mode));
  Fd start_lock = mode == AgentMode::kOnDemand ? Fd() : TakeStartLock(setup.runtime_dir);
  const Fd lock = TRY(LockRuntimeDirectory(setup.runtime_dir, mode != AgentMode::kOnDemand));
  net::TcpListener tcp;
  if (config.listen && mode != AgentMode::kOnDemand) tcp = TRY(Listen(*config.listen));
  setup.url = tcp.url;
  if (tcp.socket && !net::IsLoopback(config.listen->host)) {
    const std::string& host = config.listen->host;
    setup.reachable_at = host.empty() || host == "0.0.0.0" || host == "::"
                             ? tcp.url.substr(tcp.url.rfind(':'))
                             : tcp.url.substr(tcp.url.find("//") + 2);
  }
  if (!config.simulate.empty()) TRY(Simulate(config, setup));

  const std::string log_file = setup.runtime_dir + "/agent.log";
  Fd log;
  if (mode != AgentMode::kForeground) {
    log = TRY(Open(log_file, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW, 0640));
  }
  const std::string greeting =
      fmt::format("agent {} runs with PID {} in {}{}{}", Version(), getpid(), setup.runtime_dir,
                  tcp.url.empty() ? "" : ", serving " + tcp.url,
                  config.simulate.empty() ? "" : ", simulating " + config.simulate);
  setup.on_ready = [&] {
    notifier.Ready(Printable(fmt::format("gpuward {}; its log is {}", greeting, log_file)) + "\n");
  };

  net::EventLoop loop;
  auto snapshot_writer = TRY(SnapshotWriter::Open(setup.runtime_dir));
  Agent agent(loop, std::move(setup), std::move(config), std::move(snapshot_writer));
  TRY(agent.Prepare(std::move(tcp.socket)));
  // Nothing can fail from here on, so every startup error has reached the terminal.
  if (log) dup2(log.Get(), STDERR_FILENO);
  Log(LogLevel::kInfo, greeting);
  agent.Start();
  if (!loaded) agent.Reload(loaded);
  start_lock = {};

  loop.OnSignal(SIGTERM, [&] { loop.Stop(); });
  loop.OnSignal(SIGINT, [&] { loop.Stop(); });
  const auto reload = [&] {
    agent.Reload(config::Load(flags));
    if (follow_config) config::SaveLastGood(agent.CurrentConfig(), "agent");
  };
  loop.OnSignal(SIGHUP, reload);
  loop.OnSignal(SIGCHLD, [&] { agent.ReapChildren(); });
  net::Timer poll_timer(loop, [&] {
    if (watch.HasChanged()) reload();
    poll_timer.After(1s);
  });
  if (follow_config) {
    config::SaveLastGood(agent.CurrentConfig(), "agent");
    poll_timer.After(1s);
  }
  MaskSignals(SIG_UNBLOCK);
  loop.Run();
  MaskSignals(SIG_BLOCK);
  notifier.Stopping();
  LogInfo("stopping");
  return ExitStatus::kDone;
}

Result<ExitStatus> RunStop(const config::FlagValues& flags) {
  const std::string directory =
      config::RuntimeDirectories(TRY(config::LoadToFindAgent(flags))).back();
  const std::optional<pid_t> pid = TRY(StopAgent(directory));
  fmt::print(stderr, "gpuward: {}\n",
             pid ? fmt::format("stopped the agent with PID {}", *pid)
                 : "no agent is running in " + Printable(directory));
  return ExitStatus::kDone;
}

Result<ExitStatus> RunStatus(const config::FlagValues& flags) {
  const std::vector<std::string> directories =
      config::RuntimeDirectories(TRY(config::LoadToFindAgent(flags)));
  for (const std::string& directory : directories) {
    const std::string socket = directory + config::kSocketFile;
    if (!ConnectUnix(socket)) continue;
    const auto node = wire::Decode(TRY(api::FetchSnapshot(socket)));
    if (!node || node->source != SnapshotOrigin::kAgent) continue;
    fmt::print("{}\n", node->agent.pid);
    return ExitStatus::kDone;
  }
  return Fail("no agent is running in " + Join(directories, " or "));
}

}  // namespace gpuward::agent
