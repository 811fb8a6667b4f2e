// NVIDIA's Xid error codes.
#pragma once

#include <string_view>

namespace gpuward {

/// A few words on what the code means; "unknown error" for one that is not listed.
std::string_view MeaningOfXid(int code);

}  // namespace gpuward
