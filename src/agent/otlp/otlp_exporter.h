// Pushes the agent's metrics and events over OTLP. It has no timer and starts no process unless an
// endpoint is set. Use it on the event loop's thread only.
#pragma once

#include <array>
#include <memory>

#include "config/otlp_variables.h"
#include "export/job_diagnoses.h"
#include "export/native.h"
#include "export/otlp/sum_tracker.h"
#include "model/event.h"
#include "net/event_loop.h"

namespace gpuward::exporter::otlp {
class SignalPusher;
}

namespace gpuward::agent {

class OtlpExporter {
 public:
  OtlpExporter(net::EventLoop& loop, config::OtelVariables variables);
  ~OtlpExporter();

  void Configure(const config::Config& config);

  /// Pushes each event as a caller on another host would see it.
  void PushEvents(const Node& node, std::span<const Event> events);

  /// Call it with every published node.
  void PushMetricsIfDue(const Node& node, const exporter::AgentStatus& status,
                        std::span<const exporter::LiveDiagnoses> jobs);

  std::vector<OtlpStatus> Statuses() const;
  void AddWarnings(std::vector<std::string>& warnings) const;

 private:
  std::unique_ptr<exporter::otlp::SignalPusher>& PusherOf(OtlpSignal signal) {
    return pushers_.at(static_cast<std::size_t>(signal));
  }

  net::EventLoop& loop_;
  config::OtelVariables variables_;
  OtlpPlan plan_;
  std::array<std::unique_ptr<exporter::otlp::SignalPusher>, 2> pushers_;  // Null if not pushed.
  exporter::otlp::SumTracker sums_;
  std::chrono::nanoseconds metrics_due_{};  // A time since boot.
};

}  // namespace gpuward::agent
