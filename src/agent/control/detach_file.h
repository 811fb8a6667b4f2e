// The file that records which drivers are detached, which means that the agent keeps them closed.
// It keeps a detach in force across restarts of the agent, and exists only during a detach.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/error.h"
#include "wire/records/control_records.h"

namespace gpuward::agent {

/// The sender of the commands that follow the GPU Operator's labels. No caller can pose as this
/// sender, since every caller's name gets a prefix such as "user:".
inline constexpr std::string_view kGpuOperator = "gpu-operator";

/// The GPU Operator's pause closes only this vendor's driver.
inline constexpr Vendor kGpuOperatorVendor = Vendor::kNvidia;

/// Returns the vendors whose drivers the record keeps closed.
std::set<Vendor> DetachedVendors(const wire::DetachRecord& record);

/// Returns the stored record. A missing file, or one from another boot, detaches nothing. A file
/// that cannot be read detaches every driver, since opening a driver could break an upgrade that is
/// under way.
wire::DetachRecord ReadDetachFile(const std::string& path, const std::string& boot_id);

/// Stores the record. If the record detaches nothing, the file is removed instead, which works even
/// on a full disk.
Result<> WriteDetachFile(const std::string& path, const wire::DetachRecord& record);

}  // namespace gpuward::agent
