// Reads the file in which `gpuward kube` tells the agent which pods hold which devices. It is used
// by one thread.
#pragma once

#include <string>

#include "base/system/file.h"
#include "model/node.h"
#include "wire/kube/messages.h"

namespace gpuward::agent {

class PodClaimsFile {
 public:
  explicit PodClaimsFile(std::string path) : path_(std::move(path)) {}

  /// Adds the file's claims to the node's GPUs, unless they have expired. The file is read again
  /// only if it has changed.
  void Annotate(Node& node);

  /// Returns the claims that `Annotate` has read, or none if they have expired.
  std::span<const wire::PodClaim> InForce(const Node& node) const;

  /// Returns the workload that owns a pod, or an empty string if the file does not say.
  std::string WorkloadOf(const Owner& pod) const;

 private:
  std::string path_;
  FileStamp stamp_;
  wire::PodClaims last_;
};

}  // namespace gpuward::agent
