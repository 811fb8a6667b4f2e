#include "kube/gpu_operator.h"

#include <array>

#include "api/client.h"
#include "base/time/clock.h"
#include "config/directories.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

// The Operator waits for its own pods to end and not for the agent, so this has to be quicker.
constexpr auto kTick = 100ms;
constexpr auto kTimeBetweenConfirmations = 5s;
constexpr auto kTimeToAnswer = 8s;
// It is longer than an on-demand agent waits for its next client, which would never leave
// otherwise.
constexpr auto kLongestPause = 10s;

// k8s-driver-manager pauses all of these, and mig-manager the first five. Several are followed,
// because an administrator may have set any one to "false", which neither of them changes. The
// label for nvsm is left out: mig-manager's script leaves it paused for good after a failure.
constexpr std::array kComponents{"client",        "device-plugin", "gpu-feature-discovery",
                                 "dcgm-exporter", "dcgm",          "operator-validator",
                                 "dra-validator"};

// The upgrade controller sets this before it replaces the driver's pod, and keeps it until the new
// driver is ready. The components' labels are restored earlier, once the old driver is unloaded.
constexpr std::string_view kUpgradeLabel = "nvidia.com/gpu-driver-upgrade-state";
constexpr std::string_view kReplacingDriver = "pod-restart-required";

}  // namespace

std::optional<OperatorPause> OperatorPause::From(const Yaml& node) {
  for (const std::string_view component : kComponents) {
    const std::string name = fmt::format("nvidia.com/gpu.deploy.{}", component);
    // k8s-driver-manager appends its words to any value other than "true".
    const std::string& value = At(node, {"metadata", "labels", name}).text;
    if (value.contains("paused-for-driver-upgrade") || value.contains("paused-for-mig-change"))
      return OperatorPause{fmt::format("{}={}", name, value)};
  }
  if (At(node, {"metadata", "labels", kUpgradeLabel}).text != kReplacingDriver) return std::nullopt;
  return OperatorPause{fmt::format("{}={}", kUpgradeLabel, kReplacingDriver)};
}

GpuOperatorWatch::GpuOperatorWatch(net::EventLoop& loop, const std::string& kubeconfig,
                                   const std::string& node_name, const std::string& runtime_dir)
    : node_(Mirror<OperatorPause>::Start(
          kubeconfig, "/api/v1/nodes?fieldSelector=" + Escaped("metadata.name=" + node_name))),
      agent_socket_(runtime_dir + config::kSocketFile),
      backoff_(kLongestPause),
      asking_(loop),
      tick_(loop, [this] { TellAgent(); }) {
  tick_.After(kTick);
}

std::string GpuOperatorWatch::Trouble() const {
  if (const std::string trouble = node_->Look().trouble; !trouble.empty())
    return "cannot watch the node for the GPU Operator's pauses: " + trouble;
  if (label_.empty() || agent_trouble_.empty()) return "";
  return "cannot have the agent close the driver for the GPU Operator: " + agent_trouble_;
}

// A pause is confirmed again and again, since the agent ends one that nobody vouches for. The end
// of a pause is told until the agent has taken it.
void GpuOperatorWatch::TellAgent() {
  tick_.After(kTick);
  const auto view = node_->Look();
  if (view.version == 0 || asking_.Waiting() > 0) return;
  const std::string label = view.entries.empty() ? "" : view.entries.front().item->label;
  if (std::exchange(label_, label) != label) {
    backoff_.Reset();
  } else if (!due_ || SinceBoot() < *due_) {
    return;
  }
  asking_.Fetch(
      [socket = agent_socket_, label] {
        if (label.empty())
          return api::Ask(socket, "POST", api::kOperatorResumeRoute, {}, kTimeToAnswer);
        return api::Ask(socket, "POST", api::kOperatorPauseRoute, {{"label", label}},
                        kTimeToAnswer);
      },
      [this](const Result<std::string>& answer) {
        agent_trouble_ = answer ? "" : OneLine(answer.error());
        const int code = answer ? 0 : answer.error().system_code;
        // An agent that has yet to start is told as soon as it is there.
        if (answer || code == ENOENT || code == ECONNREFUSED) backoff_.Reset();
        due_ = SinceBoot() + (answer ? kTimeBetweenConfirmations : backoff_.Next());
        if (answer && label_.empty()) due_.reset();
      });
}

}  // namespace gpuward::kube
