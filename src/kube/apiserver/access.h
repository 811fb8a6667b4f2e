// Finds the API server's address and the credentials for it, in a kubeconfig or in the pod's
// service account. The call reads files.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "net/tcp.h"

namespace gpuward::kube {

/// The address and credentials with which to call Kubernetes's API server.
struct ApiServerAccess {
  net::ServerAddress server;
  std::string prefix = {};  ///< The prefix of every request's path.
  // The next three members are in PEM.
  std::string authorities = {};
  std::string certificate = {};
  std::string key = {};
  std::string token = {};
};

/// `kubeconfig` is a list of files, separated by colons. Returns no value if that list is empty and
/// the program is not running in a pod.
Result<std::optional<ApiServerAccess>> FindAccess(const std::string& kubeconfig);

}  // namespace gpuward::kube
