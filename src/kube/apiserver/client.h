// Makes requests to Kubernetes's API server. The calls block, and are for one thread at a time.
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

/// An HTTPS client for the API server. It reads its token and certificates again for each request,
/// because they are rotated while the program runs.
class ApiServerClient {
 public:
  explicit ApiServerClient(std::string kubeconfig) : kubeconfig_(std::move(kubeconfig)) {}

  /// Checks the credentials as far as possible without a connection. Returns whether any
  /// credentials were found.
  Result<bool> Prepare();

  /// Sends a request, and returns the parsed answer. If the server refuses the request, the error
  /// has the server's message. The error's `system_code` is `ENOENT` if there is no such object,
  /// `EEXIST` for a conflict, `EACCES` if the request is forbidden, `EBUSY` if it is forbidden only
  /// for now, and `EINVAL` if repeating the request cannot help.
  Result<DocumentValue> Ask(std::string_view method, std::string_view path,
                            std::string_view content_type = kJson, std::string_view body = {});

  /// Makes a GET request, and passes each line of the answer to `on_line` until the server ends the
  /// answer.
  Result<> Follow(std::string_view path, std::chrono::seconds timeout,
                  const std::function<void(std::string_view)>& on_line);

  /// Reads a node's object with an empty patch. That needs only the right to patch this node, and
  /// no right to read all the nodes.
  Result<DocumentValue> ReadNode(std::string_view name);

 private:
  Result<std::string> Headers();

  std::string kubeconfig_;
  std::optional<ApiServerAccess> access_;
  std::optional<net::HttpsClient> https_;
};

/// Percent-encodes a part of a path or of a query.
std::string UrlEscaped(std::string_view name);
inline std::string NodePath(std::string_view name) { return "/api/v1/nodes/" + UrlEscaped(name); }

/// Computes the delay before a retry. The delay doubles with each consecutive failure, and is
/// randomized so that nodes do not retry together.
class JitteredBackoff {
 public:
  explicit JitteredBackoff(std::chrono::milliseconds max_delay) : max_delay_(max_delay) {}

  std::chrono::milliseconds Next();
  void Reset() { delay_ = {}; }

 private:
  std::chrono::milliseconds max_delay_;
  std::chrono::milliseconds delay_{};
};

}  // namespace gpuward::kube
