#include "kube/gpu_operator.h"

#include "api/client.h"
#include "base/time/clock.h"
#include "config/directories.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

// The Operator waits for its own pods to end and not for the agent, so the agent has to close the
// driver before those pods end.
constexpr auto kTick = 100ms;
constexpr auto kConfirmationInterval = 5s;
constexpr auto kRequestTimeout = 8s;
// This is longer than an on-demand agent waits for its next client. With a shorter delay, that
// agent would never exit.
constexpr auto kMaxRetryDelay = 10s;

}  // namespace

GpuOperatorWatch::GpuOperatorWatch(net::EventLoop& loop, NodeWatch node,
                                   const std::string& runtime_dir)
    : node_(std::move(node)),
      agent_socket_(runtime_dir + config::kSocketFile),
      backoff_(kMaxRetryDelay),
      agent_requests_(loop),
      tick_(loop, [this] { TellAgent(); }) {
  tick_.After(kTick);
}

std::string GpuOperatorWatch::Problem() const {
  if (const std::string problem = node_->Snapshot().problem; !problem.empty())
    return "cannot watch the node for the GPU Operator's pauses: " + problem;
  if (label_.empty() || agent_problem_.empty()) return "";
  return "cannot ask the agent to close the driver for the GPU Operator: " + agent_problem_;
}

// A pause is confirmed repeatedly, because the agent ends a pause that is not confirmed. The end of
// a pause is sent until the agent has acknowledged it.
void GpuOperatorWatch::TellAgent() {
  tick_.After(kTick);
  const auto view = node_->Snapshot();
  if (view.version == 0 || agent_requests_.Waiting() > 0) return;
  const std::string label = view.entries.empty() ? "" : view.entries.front().item->pause_label;
  if (std::exchange(label_, label) != label) {
    backoff_.Reset();
  } else if (!due_ || SinceBoot() < *due_) {
    return;
  }
  agent_requests_.Fetch(
      [socket = agent_socket_, label] {
        if (label.empty())
          return api::CallAgent(socket, "POST", api::kOperatorResumeRoute, {}, kRequestTimeout);
        return api::CallAgent(socket, "POST", api::kOperatorPauseRoute, {{"label", label}},
                              kRequestTimeout);
      },
      [this](const Result<std::string>& answer) {
        agent_problem_ = answer ? "" : MessageWithHint(answer.error());
        const int code = answer ? 0 : answer.error().system_code;
        // An agent that has not started yet must be told as soon as it listens.
        if (answer || code == ENOENT || code == ECONNREFUSED) backoff_.Reset();
        due_ = SinceBoot() + (answer ? kConfirmationInterval : backoff_.Next());
        if (answer && label_.empty()) due_.reset();
      });
}

}  // namespace gpuward::kube
