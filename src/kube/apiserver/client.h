// Blocking requests to Kubernetes's API server, for one thread at a time.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kube/apiserver/access.h"
#include "kube/apiserver/json.h"
#include "net/tls/https_client.h"

namespace gpuward::kube {

inline constexpr std::string_view kJson = "application/json";
inline constexpr std::string_view kMergePatch = "application/merge-patch+json";
inline constexpr std::string_view kStrategicPatch = "application/strategic-merge-patch+json";

/// Tokens and certificates are rotated under a running program, so it reads them for each request.
class ApiClient {
 public:
  explicit ApiClient(std::string kubeconfig) : kubeconfig_(std::move(kubeconfig)) {}

  /// Checks the credentials as far as that takes no connection, and tells whether there are any.
  Result<bool> Prepare();

  /// A refusal is an error in the server's words. Its code is `ENOENT` if there is no such object,
  /// `EEXIST` for a conflict, `EACCES` if it is forbidden, and `EINVAL` if asking again cannot
  /// help.
  Result<Yaml> Ask(std::string_view method, std::string_view path,
                   std::string_view content_type = kJson, std::string_view body = {});

  /// Gives each line of a GET's answer as it comes, until the server ends it.
  Result<> Follow(std::string_view path, std::chrono::seconds timeout,
                  const std::function<void(std::string_view)>& on_line);

  /// Of this node. It needs only the right to patch it, and none to read all the others.
  Result<Yaml> ReadNode(std::string_view name);

 private:
  Result<std::string> Headers();

  std::string kubeconfig_;
  std::optional<Access> access_;
  std::optional<net::HttpsClient> https_;
};

/// For a part of a path or of a query.
std::string Escaped(std::string_view name);
inline std::string NodePath(std::string_view name) { return "/api/v1/nodes/" + Escaped(name); }

/// The pause after a failure, which doubles with each in a row and differs from node to node.
class Backoff {
 public:
  explicit Backoff(std::chrono::milliseconds longest) : longest_(longest) {}

  std::chrono::milliseconds Next();
  void Reset() { pause_ = {}; }

 private:
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds pause_{};
};

}  // namespace gpuward::kube
