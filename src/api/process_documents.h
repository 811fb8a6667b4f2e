// Writes the list of a node's processes, which the server serves and `gpuward ps` prints. Any
// thread may call this function.
#pragma once

#include <functional>
#include <string>

#include "base/formats/json_writer.h"
#include "model/process_list.h"

namespace gpuward::api {

/// Writes the value of a process's field `command`.
using WriteCommand = std::function<void(JsonWriter&, const Process&)>;

/// Only `gpuward ps` passes `write_command`. Its document also has the undecided processes.
std::string ProcessesJson(const Node& node, const ProcessSelection& selection,
                          const WriteCommand& write_command = nullptr);

}  // namespace gpuward::api
