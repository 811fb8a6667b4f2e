// Tells the findings that a repair raises from those that are faults of the GPU.
#pragma once

#include "model/repair.h"

namespace gpuward {

inline bool IsRepairFinding(std::string_view code) {
  return code == kInRepairCode || code == kNotRepairedCode;
}

}  // namespace gpuward
