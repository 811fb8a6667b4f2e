#include "compat/dcgmi/group_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/formats/json.h"
#include "base/formats/json_writer.h"
#include "base/system/file.h"
#include "base/system/process.h"
#include "base/time/clock.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kFile = "/groups.json";
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;
constexpr std::chrono::seconds kLockTimeout{30};

// This avoids XDG_RUNTIME_DIR, which is removed at logout and which a prolog's `su` does not set.
std::string GroupDirectory(const std::string& runtime_dir) {
  if (geteuid() == 0 && IsOwnDirectory(runtime_dir + "/.") &&
      access(runtime_dir.c_str(), W_OK) == 0)
    return runtime_dir + "/dcgmi";
  return fmt::format("{}/gpuward-dcgmi-{}", GetEnvironmentVariable("TMPDIR").value_or("/tmp"),
                     geteuid());
}

Result<PolicyConditions> DecodeConditions(const DocumentValue& policy) {
  PolicyConditions conditions;
  for (const DocumentValue& entry : TRY(policy.Member("conditions"))->Items()) {
    const auto condition = TRY(TRY(entry.Member("name"))->OneOf(kEnumNames<PolicyCondition>));
    conditions[static_cast<PolicyCondition>(condition)] =
        static_cast<int>(TRY(TRY(entry.Member("limit"))->Integer(0, INT_MAX)));
  }
  return conditions;
}

Result<GroupSet> Decode(std::string_view text, const std::string& path) {
  const DocumentValue file = TRY(ParseJson(text, path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  GroupSet groups;
  groups.next_id = static_cast<int>(TRY(TRY(file.Member("next_id"))->Integer(2, INT_MAX - 1)));
  for (const DocumentValue& entry : TRY(file.Member("groups"))->Items()) {
    const auto id = TRY(TRY(entry.Member("id"))->Integer(0, groups.next_id - 1));
    EntityGroup& group = groups.by_id[static_cast<int>(id)];
    group.name = TRY(entry.Member("name"))->text;
    for (const DocumentValue& uuid : TRY(entry.Member("members"))->Items())
      group.members.push_back(TRY(uuid.Text()));
    for (const DocumentValue& word : TRY(entry.Member("watches"))->Items())
      group.watches.insert(static_cast<HealthSystem>(TRY(word.OneOf(kEnumNames<HealthSystem>))));
  }
  if (const DocumentValue* policies = file.Find("policies")) {
    for (const DocumentValue& entry : policies->Items())
      groups.policies[TRY(TRY(entry.Member("uuid"))->Text())] = TRY(DecodeConditions(entry));
  }
  return groups;
}

std::string Encode(const GroupSet& groups) {
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Field("next_id", groups.next_id);
    json.Key("groups").Objects(groups.by_id, [&](const auto& entry) {
      const EntityGroup& group = entry.second;
      json.Field("id", entry.first);
      json.Field("name", group.name);
      json.Key("members").Array(group.members, [&](const std::string& uuid) { json.Value(uuid); });
      json.Key("watches").Array(group.watches,
                                [&](HealthSystem system) { json.Value(EnumName(system)); });
    });
    if (groups.policies.empty()) return;
    json.Key("policies").Objects(groups.policies, [&](const auto& policy) {
      json.Field("uuid", policy.first);
      json.Key("conditions").Objects(policy.second, [&](const auto& condition) {
        json.Field("name", EnumName(condition.first));
        json.Field("limit", condition.second);
      });
    });
  });
  return std::move(json).Finish();
}

Result<> CheckOwner(const std::string& directory) {
  if (IsOwnDirectory(directory)) return {};
  return Fail(directory + " is not a directory that only you can write",
              "ask its owner to remove it, or set TMPDIR to another directory");
}

Result<GroupSet> Read(const std::string& directory) {
  const std::string path = directory + kFile;
  if (!Exists(path)) return GroupSet();
  TRY(CheckOwner(directory));
  Result<GroupSet> groups = Decode(TRY(ReadFile(path, kMaxFileBytes)), path);
  if (groups) return groups;
  return Fail("cannot read the groups: " + groups.error().message,
              "unless a newer gpuward wrote the file, remove the file and create the groups again");
}

}  // namespace

Result<GroupSet> ReadGroups(const std::string& runtime_dir) {
  return Read(GroupDirectory(runtime_dir));
}

Result<> ChangeGroups(const std::string& runtime_dir,
                      const std::function<Result<>(GroupSet&)>& change) {
  const std::string directory = GroupDirectory(runtime_dir);
  TRY(MakeDirectories(directory, 0700));
  TRY(CheckOwner(directory));
  const Fd lock = TRY(Open(directory + "/lock", O_RDWR | O_CREAT | O_NOFOLLOW));
  if (!PollFor(kLockTimeout, [&] { return flock(lock.Get(), LOCK_EX | LOCK_NB) == 0; }))
    return Fail("another dcgmi process holds the lock on " + directory,
                "check whether that process is suspended");
  GroupSet groups = TRY(Read(directory));
  TRY(change(groups));
  const std::string text = Encode(groups);
  // Check that the file can be read back, so that one bad name cannot make all groups unreadable.
  TRY(Decode(text, "the changed groups"));
  return ReplaceFile(directory + kFile, text, 0600);
}

}  // namespace gpuward::compat::dcgmi
