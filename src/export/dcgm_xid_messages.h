// The values that dcgm-exporter gives to the label `err_msg`.
#pragma once

#include <string_view>

namespace gpuward::exporter {

/// Returns dcgm-exporter's text for an Xid. Any thread may call this.
std::string_view DcgmXidMessage(int code);

}  // namespace gpuward::exporter
