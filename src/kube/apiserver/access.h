// Where the API server is, and what to show it: from a kubeconfig, or else as a pod has them.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "net/tcp.h"

namespace gpuward::kube {

struct Access {
  net::Endpoint server;
  std::string prefix = {};  ///< Of every path.
  // In PEM.
  std::string authorities = {};
  std::string certificate = {};
  std::string key = {};
  std::string token = {};
};

/// `kubeconfig` is written like PATH. None if it is empty, and this is no pod.
Result<std::optional<Access>> FindAccess(const std::string& kubeconfig);

}  // namespace gpuward::kube
