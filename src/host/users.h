// Looks up the system's users and groups. A call can block for any length of time, because a
// directory service such as LDAP may have to answer it. The calls are safe from any thread.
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

/// Returns the user's name, or the ID as text if the user has no name.
std::string UserName(uid_t uid);

}  // namespace gpuward
