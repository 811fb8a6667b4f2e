// Keys, and an authority that issues certificates for them. Any thread may use it.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::net {

/// The name by which a server is asked for its own authority's certificate, whatever its address.
inline constexpr const char* kFleetName = "fleet.gpuward.internal";
inline constexpr std::size_t kPinBytes = 20;

/// In PEM. The certificate may be followed by its chain.
struct Credentials {
  std::string certificate;
  std::string key;
};

struct KeyPair {
  std::string private_pem;
  std::string public_der;
};
Result<KeyPair> NewKeyPair();

/// In hexadecimal.
std::string Sha256(std::string_view bytes);

class Authority {
 public:
  static Result<Credentials> Found();
  static Result<Authority> Load(const Credentials& credentials);

  const std::string& Pem() const;
  /// Recognises it in a server's chain.
  const std::string& Pin() const;

  /// It can only ever identify a client.
  Result<std::string> IssueForNode(const std::string& name, std::string_view public_der,
                                   std::chrono::seconds life) const;
  /// With a new key, for these names and addresses and for `kFleetName`. It holds for a year
  /// before and after now.
  Result<Credentials> IssueForServer(const std::vector<std::string>& names) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace gpuward::net
