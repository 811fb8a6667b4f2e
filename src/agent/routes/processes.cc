// Writes the document that the Python package reads. The package is installed apart
// from the agent, so fields may be added to this document but never changed.

#include "agent/routes/handlers.h"
#include "api/response.h"
#include "base/formats/json_writer.h"
#include "base/time/clock.h"
#include "model/device_ref.h"

namespace gpuward::agent::routes {
namespace {

void WriteProcesses(JsonWriter& json, const std::vector<Process>& processes,
                    const std::string& partition_uuid) {
  json.Key("processes").Array(processes, [&](const Process& process) {
    if (process.partition_uuid != partition_uuid) return;
    json.Object([&] {
      json.Field("pid", process.pid);
      json.Field("started_at", Seconds(process.started_at));
      json.Field("identified", !process.name.empty());
      json.Field("memory_used_bytes", process.memory_used_bytes);
      json.Field("utilization_ratio", process.utilization_ratio);
    });
  });
}

/// Times are seconds since boot.
void WriteDevice(JsonWriter& json, DeviceRef device) {
  const Gpu& gpu = *device.gpu;
  const std::string partition_uuid = device.partition ? device.Uuid() : "";
  json.Field("uuid", device.Uuid());
  json.Field("read_at", Seconds(gpu.sample.read_at));
  json.Field("lists_processes", device.CurrentReadings()[Metric::kRunningProcesses].has_value());
  WriteProcesses(json, gpu.sample.processes, partition_uuid);
  json.Key("glimpses").Array(gpu.sample.memory_samples, [&](const MemorySample& memory_sample) {
    if (memory_sample.partition_uuid != partition_uuid) return;
    json.Object([&] {
      json.Field("at", Seconds(memory_sample.at));
      WriteProcesses(json, memory_sample.processes, partition_uuid);
    });
  });
  json.Key("energy").Array(gpu.process_energy, [&](const ProcessEnergy& count) {
    if (count.partition_uuid != partition_uuid) return;
    json.Object([&] {
      json.Field("pid", count.pid);
      json.Field("started_at", Seconds(count.started_at));
      json.Field("joules", count.joules);
    });
  });
}

}  // namespace

Result<net::HttpResponse> Processes(const AgentRequest& request) {
  const Node node = TRY(request.SelectedNode());
  JsonWriter json;
  json.Object([&] {
    json.Field("agent_pid", node.agent.pid);
    json.Field("pid_namespace", node.agent.pid_namespace);
    json.Key("devices").Array(node.gpus, [&](const Gpu& gpu) {
      if (!IsUp(gpu) || gpu.sample.suspended) return;
      if (gpu.sample.partitions.empty()) json.Object([&] { WriteDevice(json, {&gpu}); });
      for (const Partition& partition : gpu.sample.partitions)
        json.Object([&] { WriteDevice(json, {&gpu, &partition}); });
    });
  });
  return api::JsonResponse(std::move(json).Finish());
}

}  // namespace gpuward::agent::routes
