// Converts the answers about repairs to and from the bytes that agents and servers send to
// gpuward's own programs. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/repair_list.h"

namespace gpuward::wire {

std::string Encode(const RepairList& list);

/// Decodes untrusted bytes.
Result<RepairList> DecodeRepairList(std::string_view bytes);

}  // namespace gpuward::wire
