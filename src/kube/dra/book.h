// The claims that have been prepared since the node booted. Safe from any thread.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::kube::dra {

struct Allocated {
  std::string request;
  std::string device;
  std::string share_id = {};
  std::optional<double> memory_bytes = {};  ///< Where the device is shared by capacity.
  bool admin = false;                       ///< It only watches, and uses up nothing.
};

struct Prepared {
  std::string name;  ///< "namespace/name"
  std::vector<Allocated> devices = {};
};

class Book {
 public:
  using Claims = std::map<std::string, Prepared>;  ///< By UID.

  /// A file that is of another boot counts as empty. So does one that cannot be read, with a
  /// warning: kubelet still says who holds what, and asks again for what it needs.
  Book(std::string path, std::string boot_id);

  Claims All() const;

  /// With no `claim`, it is removed.
  Result<> Put(const std::string& uid, std::optional<Prepared> claim);

 private:
  Result<> Read();
  Result<> Write(const Claims& claims) const;

  std::string path_;
  std::string boot_id_;
  mutable std::mutex mutex_;
  Claims claims_;
};

}  // namespace gpuward::kube::dra
