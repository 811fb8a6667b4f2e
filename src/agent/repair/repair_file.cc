#include "agent/repair/repair_file.h"

#include <unistd.h>

#include "base/log.h"
#include "base/system/file.h"

namespace gpuward::agent {

RepairStates ReadRepairFile(const std::string& path, std::span<const std::string> last_withdrawn,
                            WallTime now) {
  if (!Exists(path)) return {};
  const Result<std::string> bytes = ReadFile(path, std::size_t{4} << 20);
  if (auto record = wire::DecodeRepairRecord(bytes.value_or(""))) return std::move(record->states);
  LogWarning("{}, so the repairs in it are given up",
             bytes ? path + " is damaged" : bytes.error().message);
  RepairStates states;
  for (const std::string& uuid : last_withdrawn) {
    states.push_back(
        {.repair = {.id = "lost", .uuid = uuid, .started_at = now}, .needs_test = true});
    EndUnrepaired(states.back(), RepairStep::kFailed, now,
                  {.message = "the record of the repair cannot be read",
                   .hint = "run `gpuward repair` again"});
  }
  return states;
}

Result<> WriteRepairFile(const std::string& path, const RepairStates& states) {
  if (states.empty()) {
    if (Exists(path) && unlink(path.c_str()) != 0) return FailWithErrno("cannot remove {}", path);
    return {};
  }
  TRY(MakeDirectories(DirectoryOf(path), 0755));
  // The file is readable by all, because any user's on-demand agent has to obey it.
  return ReplaceFile(path, wire::Encode(wire::RepairRecord{states}), 0644);
}

}  // namespace gpuward::agent
