// The claims that `gpuward kube` leaves in the runtime directory.
#pragma once

#include <string>

#include "base/file.h"
#include "model/node.h"
#include "snapshot/kube_messages.h"

namespace gpuward::agent {

class PodClaimsFile {
 public:
  explicit PodClaimsFile(std::string path) : path_(std::move(path)) {}

  /// Adds them to the node's GPUs, as the file has them now.
  void Annotate(Node& node);

 private:
  std::string path_;
  FileStamp stamp_;
  snapshot::PodClaims last_;
};

}  // namespace gpuward::agent
