// The system's users. A directory service can take any time to answer.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace gpuward {

struct User {
  std::string name;
  uid_t uid;
  gid_t gid;
  std::string home = {};
};

std::optional<User> FindUser(uid_t uid);
std::optional<User> FindUser(const std::string& name);

std::optional<gid_t> FindGroup(const std::string& name_or_number);

/// The number, if the user has no name.
std::string UserName(uid_t uid);

}  // namespace gpuward
