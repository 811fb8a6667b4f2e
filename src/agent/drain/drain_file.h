// Stores what the agent knows about the node's drain, so that a restart neither lifts an operator's
// drain nor overlooks a scheduler that starts later than the agent. It is for one thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/system/worker.h"
#include "model/drain.h"

namespace gpuward::agent {

struct DrainRecord {
  bool by_operator = false;
  std::string operator_reason = {};
  Scheduler found_scheduler = Scheduler::kNone;
  bool drained_by_gpuward = false;  ///< This is what the audit log last said.

  bool operator==(const DrainRecord&) const = default;
};

std::string DrainRecordJson(const DrainRecord& record);
/// Returns no value if the text is damaged, or of a later version.
std::optional<DrainRecord> ParseDrainRecord(std::string_view json);

class DrainFile {
 public:
  /// Reads the file. With an empty `path`, nothing is read or stored.
  explicit DrainFile(std::string path);
  ~DrainFile();

  const DrainRecord& Stored() const { return stored_; }
  /// Writes the record in the background, if it differs from the stored record.
  void Store(const DrainRecord& record);

 private:
  std::string path_;
  DrainRecord stored_;
  std::optional<Worker> disk_;  // Most agents never write the file, and need no thread for it.
};

}  // namespace gpuward::agent
