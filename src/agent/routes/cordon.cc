// The handler through which `gpuward kube` reports the node's cordon, and learns which is wanted.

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
  const std::optional<std::string> wanted = request.context.drain.OnCordonReport(
      {.state = ParseEnum<SchedulerState>(text("state")).value_or(SchedulerState::kUnknown),
       .scheduler_reason = text("reason"),
       .problem = text("problem")});
  return api::JsonResponse(api::JsonObject([&](JsonWriter& json) {
    if (wanted) json.Field("reason", *wanted);
  }));
}

}  // namespace gpuward::agent::routes
