#include "agent/control/detach_file.h"

#include <unistd.h>

#include "base/log.h"
#include "base/system/file.h"

namespace gpuward::agent {

std::set<Vendor> DetachedVendors(const wire::DetachRecord& record) {
  if (record.by_command) return {kAllValues<Vendor>.begin(), kAllValues<Vendor>.end()};
  if (record.operator_label.empty()) return {};
  return {kGpuOperatorVendor};
}

wire::DetachRecord ReadDetachFile(const std::string& path, const std::string& boot_id) {
  if (!Exists(path)) return {boot_id};
  const Result<std::string> bytes = ReadFile(path, std::size_t{1} << 20);
  const auto record = wire::DecodeDetachRecord(bytes.value_or(""));
  if (record) return record->boot_id == boot_id ? *record : wire::DetachRecord{boot_id};
  LogWarning("{}, so the drivers stay closed; run `gpuward attach` to open them",
             bytes ? path + " is damaged" : bytes.error().message);
  return {.boot_id = boot_id, .by_command = true};
}

Result<> WriteDetachFile(const std::string& path, const wire::DetachRecord& record) {
  if (DetachedVendors(record).empty()) {
    if (Exists(path) && unlink(path.c_str()) != 0) return FailWithErrno("cannot remove {}", path);
    return {};
  }
  TRY(MakeDirectories(DirectoryOf(path), 0755));
  // The file is readable by all, because any user's on-demand agent has to obey it.
  return ReplaceFile(path, wire::Encode(record), 0644);
}

}  // namespace gpuward::agent
