#include "batch/torque/health_check.h"

#include <unistd.h>

#include "base/system/file.h"

namespace gpuward::batch {

Result<> ReportToTorque(const std::string& state_file, const std::optional<std::string>& reason) {
  const std::string saved = ReadFile(state_file, 4096).value_or("");
  const std::string current = reason.value_or(saved);
  if (!current.empty()) TRY(WriteAll(STDOUT_FILENO, fmt::format("ERROR {}\n", current)));
  return current == saved ? Result<>() : ReplaceFile(state_file, current, 0644);
}

}  // namespace gpuward::batch
