// The program gpuward-kube, which `gpuward kube` executes.

#include <malloc.h>

#include "base/command_parser.h"
#include "base/system/process.h"
#include "kube/startup.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  const int status = RunProgram([&]() -> Result<ExitStatus> {
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_ARENA_MAX, 2);
    FillStandardDescriptors();
    CLI::App app(
        "Offers the agent's GPUs to kubelet, and tells the agent which pods hold them. It reloads "
        "its config files when they change.",
        "gpuward kube");
    app.set_version_flag("--version", "gpuward " + std::string(Version()));
    auto* show =
        app.add_flag("--status")
            ->description(
                "Show which GPUs the running plugin offers, and why it does not offer the others");
    const auto* json = app.add_flag("--json")->description("Print the status as JSON")->needs(show);
    kube::KubeArguments arguments;
    const auto add = [&](const std::string& flag, std::string& value, const std::string& variable,
                         const std::string& type, const std::string& help) {
      return app.add_option(flag, value, help)->type_name(type)->envname(variable)->take_last();
    };
    add("--kubeconfig", arguments.kubeconfig, "KUBECONFIG", "FILE",
        "Credentials for writing the node's labels, condition and events [the pod's service "
        "account]");
    add("--kubelet-dir", arguments.kubelet_dir, "GPUWARD_KUBELET_DIR", "DIR",
        "Kubelet's directory, which has device-plugins and pod-resources [/var/lib/kubelet]");
    add("--cdi-dir", arguments.cdi_dir, "GPUWARD_CDI_DIR", "DIR",
        "Where CDI specs are written [/var/run/cdi]");
    add("--nvidia-config", arguments.nvidia_config, "GPUWARD_NVIDIA_CONFIG", "FILE",
        "The config file of NVIDIA's device plugin");
    add("--probes", arguments.probes, "GPUWARD_PROBES", "ADDRESS",
        "Where /healthz and /readyz are served [off]");
    auto* volcano = app.add_flag("--volcano", arguments.volcano,
                                 "Offer NVIDIA's GPUs in shares, to Volcano's scheduler")
                        ->envname("GPUWARD_VOLCANO");
    add("--volcano-node-config", arguments.volcano_node_config, "GPUWARD_VOLCANO_NODE_CONFIG",
        "FILE", "Volcano's config.json [from the ConfigMap volcano-vgpu-node-config]")
        ->needs(volcano);
    add("--volcano-device-config", arguments.volcano_device_config, "GPUWARD_VOLCANO_DEVICE_CONFIG",
        "FILE", "Volcano's device-config.yaml [from the ConfigMap volcano-vgpu-device-config]")
        ->needs(volcano);
    app.add_flag("--dra", arguments.dra, "Offer GPUs through Dynamic Resource Allocation")
        ->envname("GPUWARD_DRA");
    config::DeclareOptions(app, arguments.flags,
                           "--config --runtime-dir --state-dir --sysroot --proc-root --node-name");
    const CommandParser parser(app, {"gpuward kube --dra", "gpuward kube --status"});
    const CommandArguments given = parser.Classify({argv + 1, argv + argc});
    if (!TRY(parser.Parse(given))) return ExitStatus::kDone;
    if (*show) {
      TRY(given.AllowOnly(fmt::format("--status --json {}", config::kFlagsToFindAgent),
                          "with --status"));
    }
    return *show ? kube::ShowStatus(arguments.flags, json->count() > 0) : kube::RunKube(arguments);
  });
  // A thread may be in the middle of a request, so the libraries' destructors must not run.
  std::fflush(nullptr);
  std::quick_exit(status);
}
