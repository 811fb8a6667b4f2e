#include "export/notification_targets.h"

namespace gpuward::exporter {

void WriteNotificationTargets(MetricSink& out, std::span<const NotificationTarget> targets) {
  const auto write = [&](std::string name, std::string_view help, auto member) {
    out.StartFamily({std::move(name), MetricType::kGauge, help});
    for (const NotificationTarget& target : targets)
      out.AddSample(LabelSet().Add("target", target.name), static_cast<double>(target.*member));
  };
  write("gpuward_notify_failures", "How many deliveries to the target have failed in a row.",
        &NotificationTarget::failures);
  write("gpuward_notify_pending", "The incidents that have yet to be delivered to the target.",
        &NotificationTarget::pending);
}

}  // namespace gpuward::exporter
