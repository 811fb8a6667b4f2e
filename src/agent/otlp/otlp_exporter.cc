#include "agent/otlp/otlp_exporter.h"

#include "agent/routes/caller_access.h"
#include "base/log.h"
#include "export/otlp/requests.h"
#include "export/otlp/signal_pusher.h"

namespace gpuward::agent {
namespace {

// Rounds come a little early or late. Without this, a push would often wait for another round.
constexpr std::chrono::milliseconds kSlack{50};

}  // namespace

OtlpExporter::OtlpExporter(net::EventLoop& loop, config::OtelVariables variables)
    : loop_(loop), variables_(std::move(variables)) {}

OtlpExporter::~OtlpExporter() = default;

void OtlpExporter::Configure(const config::Config& config) {
  const OtlpPlan before = std::exchange(plan_, config::PlanOtlp(config.policy, variables_));
  if (plan_.content.interval != before.content.interval) metrics_due_ = {};
  for (const OtlpSignal signal : kAllValues<OtlpSignal>) {
    auto& pusher = PusherOf(signal);
    const std::optional<OtlpTarget>& target = plan_.TargetOf(signal);
    if (!target) {
      pusher.reset();
      continue;
    }
    if (!pusher)
      pusher = std::make_unique<exporter::otlp::SignalPusher>(loop_, signal, config.sysroot);
    pusher->SetTarget(*target);
    if (target != before.TargetOf(signal))
      LogInfo("pushing OTLP {}", config::DescribeOtlpTarget(plan_, signal));
  }
}

void OtlpExporter::PushEvents(const Node& node, std::span<const Event> events) {
  const auto& pusher = PusherOf(OtlpSignal::kLogs);
  if (!pusher) return;
  const CallerAccess other_host(net::HttpRequest{}, config::Privacy::kOwn);
  for (const Event& event : events)
    pusher->Push(exporter::otlp::EncodeEvent(node, other_host.Redacted(event), plan_.content));
}

void OtlpExporter::PushMetricsIfDue(const Node& node, const exporter::AgentStatus& status,
                                    std::span<const exporter::LiveDiagnoses> jobs) {
  const auto& pusher = PusherOf(OtlpSignal::kMetrics);
  if (!pusher || !node.ready || node.taken_at + kSlack < metrics_due_) return;
  const std::chrono::nanoseconds interval = plan_.content.interval;
  const bool has_missed_a_push = node.taken_at - metrics_due_ >= interval;
  metrics_due_ = (has_missed_a_push ? node.taken_at : metrics_due_) + interval;
  pusher->Push(exporter::otlp::EncodeMetrics(node, status, jobs, plan_.content, sums_));
}

std::vector<OtlpStatus> OtlpExporter::Statuses() const {
  std::vector<OtlpStatus> statuses;
  for (const auto& pusher : pushers_) {
    if (pusher) statuses.push_back(pusher->Queue().Status());
  }
  return statuses;
}

void OtlpExporter::AddWarnings(std::vector<std::string>& warnings) const {
  warnings.insert(warnings.end(), plan_.warnings.begin(), plan_.warnings.end());
  for (const auto& pusher : pushers_) {
    if (!pusher || pusher->Queue().Warning().empty()) continue;
    const exporter::otlp::RetryQueue& queue = pusher->Queue();
    warnings.push_back(fmt::format("{} ({}): {}", kOtlpFailsPrefix, EnumName(queue.Status().signal),
                                   queue.Warning()));
  }
}

}  // namespace gpuward::agent
