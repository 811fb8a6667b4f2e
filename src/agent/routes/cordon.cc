// The handler through which `gpuward kube` reports the node's drain, and learns which is wanted.

#include "agent/drain/node_drain.h"
#include "agent/routes/handlers.h"
#include "api/response.h"

namespace gpuward::agent::routes {

Result<net::HttpResponse> ReportCordon(const AgentRequest& request) {
  TRY(request.RequirePrivilegedCaller());
  TRY(request.RequirePermanentAgent("a cordon needs"));
  const auto text = [&](std::string_view name) {
    return request.parameters.Text(name).value_or("");
  };
  CordonReport report{
      .cordon = ParseEnum<SchedulerState>(text("state")).value_or(SchedulerState::kUnknown),
      .cordon_reason = text("reason"),
      .taint_reason = text("taint"),
      .problem = text("problem")};
  if (!text("has_jobs").empty()) report.has_jobs = text("has_jobs") == "true";
  const api::WantedDrain wanted = request.context.drain.OnCordonReport(report);
  return api::JsonResponse(api::JsonObject([&](JsonWriter& json) {
    if (wanted.cordon) json.Field("cordon", *wanted.cordon);
    if (wanted.taint) json.Field("taint", *wanted.taint);
  }));
}

}  // namespace gpuward::agent::routes
