#include "api/process_documents.h"

#include "api/gpu_documents.h"

namespace gpuward::api {

std::string ProcessesJson(const Node& node, const ProcessSelection& selection,
                          const WriteCommand& write_command) {
  return JsonObject([&](JsonWriter& json) {
    const auto write = [&](ProcessOnGpu entry) {
      json.Field("gpu_index", entry.gpu->index);
      json.Field("gpu_uuid", entry.gpu->identity.uuid);
      WriteRunningProcess(json, entry, node.taken_at);
      if (write_command) write_command(json.Key("command"), *entry.process);
    };
    WriteHeading(json, node);
    json.Field("processes_shown", EnumName(node.processes_shown));
    json.Key("incomplete_gpus").Array(node.gpus, [&](const Gpu& gpu) {
      if (MayHaveUnlistedProcesses(node, gpu)) json.Value(gpu.identity.uuid);
    });
    json.Key("processes").Objects(selection.matching, write);
    if (write_command) json.Key("undecided").Objects(selection.undecided, write);
  });
}

}  // namespace gpuward::api
