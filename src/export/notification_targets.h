// Writes the metrics about the targets of notifications, which an agent and a server both serve.
#pragma once

#include <span>

#include "export/metric_sink.h"
#include "model/notification_target.h"

namespace gpuward::exporter {

void WriteNotificationTargets(MetricSink& out, std::span<const NotificationTarget> targets);

}  // namespace gpuward::exporter
