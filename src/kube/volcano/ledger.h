// Which container each answer to Allocate was made for. It outlasts a restart of this program, and
// is safe from any thread.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward::kube::volcano {

struct Match {
  Owner container;
  bool is_init = false;
  std::set<std::string> ids = {};  ///< Kubelet's. None if the answer was a refusal.
};

class Ledger {
 public:
  /// A file that cannot be read counts as empty, and is warned of.
  explicit Ledger(std::string path);

  /// Kubelet has given its IDs to this one, so no other pod's match has them any more.
  Result<> Add(Match match);

  bool Has(const std::string& uid, const std::string& container) const;
  /// It has a match, and not a refusal.
  bool WasServed(const std::string& uid, const std::string& container) const;
  std::vector<Match> With(const std::set<std::string>& ids) const;

  /// Forgets pods that are not among these, at the second call in a row that lacks them.
  void KeepOnly(const std::set<std::string>& uids);

 private:
  Result<> Read();
  Result<> Write() const;

  std::string path_;
  mutable std::mutex mutex_;
  std::vector<Match> matches_;
  std::set<std::string> missed_;
};

}  // namespace gpuward::kube::volcano
