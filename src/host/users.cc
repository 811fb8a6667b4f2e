#include "host/users.h"

#include <grp.h>
#include <pwd.h>

#include <vector>

#include "base/text/strings.h"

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

std::optional<gid_t> FindGroup(const std::string& name_or_number) {
  if (name_or_number.empty()) return std::nullopt;
  if (const auto number = ParseUnsigned(name_or_number); number && *number < UINT32_MAX)
    return *number;
  group entry{};
  group* found = nullptr;
  std::vector<char> strings(std::size_t{1} << 20);  // The buffer must hold every member's name.
  getgrnam_r(name_or_number.c_str(), &entry, strings.data(), strings.size(), &found);
  return found ? std::optional(entry.gr_gid) : std::nullopt;
}

std::string UserName(uid_t uid) {
  const std::optional<User> user = FindUser(uid);
  return user ? user->name : std::to_string(uid);
}

}  // namespace gpuward
