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
constexpr std::size_t kLargestFile = std::size_t{16} << 20;
constexpr std::chrono::seconds kLongestWait{30};

// Not XDG_RUNTIME_DIR, which goes at logout and which a prolog's `su` does not set.
std::string PlaceFor(const std::string& runtime_dir) {
  if (geteuid() == 0 && IsOwnDirectory(runtime_dir + "/.") &&
      access(runtime_dir.c_str(), W_OK) == 0)
    return runtime_dir + "/dcgmi";
  return fmt::format("{}/gpuward-dcgmi-{}", Environment("TMPDIR").value_or("/tmp"), geteuid());
}

Result<Groups> Decode(std::string_view text, const std::string& path) {
  const Yaml file = TRY(ParseJson(text, path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  Groups groups;
  groups.next_id = static_cast<int>(TRY(TRY(file.Member("next_id"))->Integer(2, INT_MAX - 1)));
  for (const Yaml& entry : TRY(file.Member("groups"))->Items()) {
    const auto id = TRY(TRY(entry.Member("id"))->Integer(0, groups.next_id - 1));
    Group& group = groups.by_id[static_cast<int>(id)];
    group.name = TRY(entry.Member("name"))->text;
    for (const Yaml& uuid : TRY(entry.Member("members"))->Items())
      group.members.push_back(TRY(uuid.Text()));
    for (const Yaml& word : TRY(entry.Member("watches"))->Items())
      group.watches.insert(static_cast<System>(TRY(word.OneOf(kWords<System>))));
  }
  return groups;
}

std::string Encode(const Groups& groups) {
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Field("next_id", groups.next_id);
    json.Key("groups").Objects(groups.by_id, [&](const auto& entry) {
      const Group& group = entry.second;
      json.Field("id", entry.first);
      json.Field("name", group.name);
      json.Key("members").Array(group.members, [&](const std::string& uuid) { json.Value(uuid); });
      json.Key("watches").Array(group.watches, [&](System system) { json.Value(Word(system)); });
    });
  });
  return std::move(json).Finish();
}

Result<> CheckOwner(const std::string& directory) {
  if (IsOwnDirectory(directory)) return {};
  return Fail(directory + " is not a directory that only you can write",
              "have it removed, or set TMPDIR to another place");
}

Result<Groups> Read(const std::string& directory) {
  const std::string path = directory + kFile;
  if (!Exists(path)) return Groups();
  TRY(CheckOwner(directory));
  Result<Groups> groups = Decode(TRY(ReadFile(path, kLargestFile)), path);
  if (groups) return groups;
  return Fail("cannot read the groups: " + groups.error().message,
              "unless a newer gpuward wrote the file, remove it and create them again");
}

}  // namespace

Result<Groups> ReadGroups(const std::string& runtime_dir) { return Read(PlaceFor(runtime_dir)); }

Result<> ChangeGroups(const std::string& runtime_dir,
                      const std::function<Result<>(Groups&)>& change) {
  const std::string directory = PlaceFor(runtime_dir);
  TRY(MakeDirectories(directory, 0700));
  TRY(CheckOwner(directory));
  const Fd lock = TRY(Open(directory + "/lock", O_RDWR | O_CREAT | O_NOFOLLOW));
  if (!PollFor(kLongestWait, [&] { return flock(lock.Get(), LOCK_EX | LOCK_NB) == 0; }))
    return Fail("another dcgmi keeps " + directory + " locked", "see whether it is stopped");
  Groups groups = TRY(Read(directory));
  TRY(change(groups));
  const std::string text = Encode(groups);
  // One odd name must not cost the user all the other groups.
  TRY(Decode(text, "the changed groups"));
  return ReplaceFile(directory + kFile, text, 0600);
}

}  // namespace gpuward::compat::dcgmi
