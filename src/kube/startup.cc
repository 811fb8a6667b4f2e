#include "kube/startup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/system/process.h"
#include "base/system/unix_socket.h"
#include "config/directories.h"
#include "kube/daemon.h"
#include "kube/status.h"

namespace gpuward::kube {
namespace {

// Only one instance may run. If there were two, the instance that exited would remove the other's
// devices from kubelet.
Result<Fd> LockRuntimeDirectory(const std::string& runtime_dir) {
  Fd file = TRY(Open(runtime_dir + config::kKubeLockFile, O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  if (flock(file.Get(), LOCK_EX | LOCK_NB) == 0) return file;
  return Fail("another `gpuward kube` is running in " + runtime_dir, "stop it first");
}

Result<bool> HasApiServer(const KubeArguments& arguments) {
  if (TRY(ApiServerClient(arguments.kubeconfig).Prepare())) return true;
  constexpr std::string_view kWhy = "gpuward is not running in a pod, and KUBECONFIG is not set";
  if (arguments.volcano || arguments.dra)
    return BadInput(fmt::format("--volcano and --dra need the API server, but {}", kWhy));
  LogWarning("the node gets no labels, condition or events: {}", kWhy);
  return false;
}

Result<Fd> ListenForProbes(const std::string& written) {
  const auto address = config::ParseListen(written.empty() ? "off" : written);
  if (!address) return BadInput("--probes: " + address.error().message, address.error().hint);
  if (!*address) return Fd();
  return TRY(net::ListenTcp((*address)->host, (*address)->port)).socket;
}

}  // namespace

Result<ExitStatus> RunKube(const KubeArguments& arguments) {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGHUP, SIG_IGN);  // The config files are reloaded without a signal.
  std::unique_ptr<LiveConfig> live_config = TRY(LiveConfig::Load(arguments));
  const config::Config& config = live_config->Current();
  Fd probes = TRY(ListenForProbes(arguments.probes));
  const bool has_api = TRY(HasApiServer(arguments));
  const std::string runtime_dir = TRY(config::PrepareRuntimeDirectory(config));
  const Fd lock = TRY(LockRuntimeDirectory(runtime_dir));
  const std::string socket = runtime_dir + config::kKubeSocketFile;
  Fd status = TRY(ListenUnix(socket));
  LogInfo("kube {} runs with PID {} on {}, between the agent in {} and kubelet in {}", Version(),
          getpid(), config.node_name, runtime_dir, config.policy.kube.kubelet_dir);

  net::EventLoop loop;
  PluginDaemon daemon(loop, arguments, std::move(live_config), runtime_dir, has_api);
  daemon.Serve(std::move(status));
  if (probes) daemon.Serve(std::move(probes));
  loop.OnSignal(SIGTERM, [&] { loop.Stop(); });
  loop.OnSignal(SIGINT, [&] { loop.Stop(); });
  loop.Run();
  unlink(socket.c_str());
  LogInfo("stopping");
  return ExitStatus::kDone;
}

Result<ExitStatus> ShowStatus(const config::FlagValues& flags, bool json) {
  const auto directories = config::RuntimeDirectories(TRY(config::LoadToFindAgent(flags)));
  for (const std::string& directory : directories) {
    const auto reply =
        net::SendToUnixSocket(directory + config::kKubeSocketFile, "GET", kStatusRoute,
                              json ? "application/json" : "text/plain", std::chrono::seconds(5));
    const int code = reply ? 0 : reply.error().system_code;
    if (code == ENOENT || code == ECONNREFUSED) continue;
    TRY(WriteAll(STDOUT_FILENO, TRY(reply).body));
    return ExitStatus::kDone;
  }
  return Fail("`gpuward kube` is not running in " + directories.front(),
              "start it, or pass the --runtime-dir that it uses");
}

}  // namespace gpuward::kube
