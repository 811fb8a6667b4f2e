// Stores which container each answer to kubelet's Allocate was meant for. The file outlasts a
// restart of this program. Any thread may call the store.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward::kube::volcano {

/// A container, and the device IDs of the Allocate call that was matched to it.
struct VgpuMatch {
  Owner container;
  bool is_init = false;
  std::set<std::string> ids = {};  ///< The set is empty if the allocation was refused.
};

class VgpuMatchStore {
 public:
  /// An unreadable file counts as empty, with a warning.
  explicit VgpuMatchStore(std::string path);

  /// Stores a match. Kubelet has reused the match's IDs, so any other pod's match that has one of
  /// them loses all its IDs.
  Result<> Add(VgpuMatch match);

  bool Has(const std::string& uid, const std::string& container) const;
  /// Returns whether the container has a match that still has IDs.
  bool WasServed(const std::string& uid, const std::string& container) const;
  /// Returns the matches that have exactly these IDs.
  std::vector<VgpuMatch> With(const std::set<std::string>& ids) const;

  /// Forgets a pod once two consecutive calls have omitted its UID.
  void KeepOnly(const std::set<std::string>& uids);

 private:
  Result<> Read();
  Result<> Write() const;

  std::string path_;
  mutable std::mutex mutex_;
  std::vector<VgpuMatch> matches_;
  std::set<std::string> missed_;
};

}  // namespace gpuward::kube::volcano
