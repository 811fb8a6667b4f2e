// Serves the diagnoses of the Python package's measure(). The package is installed apart from the
// agent, so parameters and fields may be added here but never changed.

#include "agent/routes/handlers.h"
#include "api/diagnosis_documents.h"
#include "api/response.h"

namespace gpuward::agent::routes {
namespace {

constexpr std::size_t kMaxKeyBytes = 64;
constexpr std::size_t kMaxDevicesBytes = 16384;

Result<MeasuredBlocks::Request> BlockOf(const AgentRequest& request) {
  if (!request.http.peer.uid)
    return Fail(ErrorCode::kNotPermitted, "blocks are measured only on the agent's Unix socket");
  return MeasuredBlocks::Request{*request.http.peer.uid,
                                 TRY(request.parameters.BoundedText("key", kMaxKeyBytes))};
}

}  // namespace

Result<net::HttpResponse> RenewBlock(const AgentRequest& request) {
  MeasuredBlocks::Request block = TRY(BlockOf(request));
  const std::string devices = TRY(request.parameters.BoundedText("devices", kMaxDevicesBytes));
  for (const std::string_view uuid : Split(devices, ',')) block.devices.emplace_back(uuid);
  if (const auto pid = TRY(request.parameters.Integer("pid", 1, INT32_MAX)))
    block.pid = static_cast<std::uint32_t>(*pid);
  block.whole_devices = TRY(request.parameters.Flag("whole"));
  TRY(request.context.measured_blocks.StartOrRenew(std::move(block), request.context.node));
  return api::JsonResponse("{}\n");
}

Result<net::HttpResponse> EndBlock(const AgentRequest& request) {
  const MeasuredBlocks::Request block = TRY(BlockOf(request));
  const UsageSummary summary = request.context.measured_blocks.End(block.uid, block.key);
  return api::JsonResponse(api::JsonObject(
      [&](JsonWriter& json) { api::WriteConclusion(json, ConclusionOf(summary)); }));
}

}  // namespace gpuward::agent::routes
