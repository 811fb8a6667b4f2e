// The node's audit log, which is also what keeps a command from running twice. For use by one
// thread at a time. Its file is made only when there is something to write.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/commands.h"
#include "store/database.h"

namespace gpuward::agent {

class Journal {
 public:
  static constexpr std::int64_t kMaxEntries = 100'000;
  /// Of those, refusals of callers who may do nothing. So they cannot crowd the others out.
  static constexpr std::int64_t kMaxStrangers = 10'000;

  explicit Journal(std::string path) : path_(std::move(path)) {}

  /// If its ID is there already, nothing is written, and the earlier receipt is given. An entry
  /// that is left `open` when the agent ends keeps what it says now.
  Result<std::optional<Receipt>> Enter(const Receipt& receipt, bool open);
  /// What cannot be written, as on a full disk, is tried again at each later use.
  Result<> Close(const Receipt& receipt);

  /// Oldest first.
  Result<std::vector<Receipt>> List(const api::AuditFilter& filter);

  /// The oldest of the closed ones that no server has confirmed.
  Result<std::vector<Receipt>> Unsent(std::int64_t limit);
  Result<> MarkSent(const std::vector<std::string>& ids);

 private:
  Result<> Open();
  Result<> WriteOutcome(const Receipt& receipt);
  Result<std::vector<Receipt>> Select(std::string_view sql,
                                      std::initializer_list<store::Value> values);

  std::string path_;
  std::unique_ptr<store::Database> database_;
  std::vector<Receipt> unwritten_;  // Few, since no entry can be begun meanwhile either.
};

}  // namespace gpuward::agent
