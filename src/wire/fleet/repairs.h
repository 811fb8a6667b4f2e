// Converts the answers about repairs to and from the bytes that agents and servers send to
// gpuward's own programs. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/breaker_status.h"
#include "model/repair_list.h"

namespace gpuward::wire {

std::string Encode(const RepairList& list);
std::string Encode(const BreakerStatus& status);

// These decode untrusted bytes.
Result<RepairList> DecodeRepairList(std::string_view bytes);
Result<BreakerStatus> DecodeBreakerStatus(std::string_view bytes);

}  // namespace gpuward::wire
