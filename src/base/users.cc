#include "base/users.h"

#include <pwd.h>

#include <vector>

namespace gpuward {
namespace {

std::optional<User> Find(auto look_up, auto key) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(16384);
  look_up(key, &entry, strings.data(), strings.size(), &found);
  if (!found) return std::nullopt;
  return User{entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir};
}

}  // namespace

std::optional<User> FindUser(uid_t uid) { return Find(getpwuid_r, uid); }
std::optional<User> FindUser(const std::string& name) { return Find(getpwnam_r, name.c_str()); }

std::string UserName(uid_t uid) {
  const std::optional<User> user = FindUser(uid);
  return user ? user->name : std::to_string(uid);
}

}  // namespace gpuward
