// The claims that `gpuward kube` leaves in the runtime directory.
#pragma once

#include <string>

#include "base/system/file.h"
#include "model/node.h"
#include "wire/kube/messages.h"

namespace gpuward::agent {

class PodClaimsFile {
 public:
  explicit PodClaimsFile(std::string path) : path_(std::move(path)) {}

  /// Adds them to the node's GPUs, as the file has them now.
  void Annotate(Node& node);

 private:
  std::string path_;
  FileStamp stamp_;
  wire::PodClaims last_;
};

}  // namespace gpuward::agent
