#include "config/last_good.h"

#include "base/log.h"
#include "base/system/file.h"
#include "config/directories.h"

namespace gpuward::config {
namespace {

std::string PathOfCopy(const std::string& path, const Config& config, std::string_view program) {
  std::string name = path;
  std::ranges::replace(name, '/', '%');
  return fmt::format("{}/last-good/{}{}", StateDirectory(config), program, name);
}

}  // namespace

void SaveLastGood(const Config& config, std::string_view program) {
  for (const auto& [path, text] : config.texts) {
    const std::string copy = PathOfCopy(path, config, program);
    if (ReadFile(copy, text.size()) == text) continue;
    Result<> kept = MakeDirectories(DirectoryOf(copy), 0755);
    if (kept) kept = ReplaceFile(copy, text, 0600);
    if (!kept)
      LogWarning("cannot keep a copy of {}, so a bad edit would stop the next start: {}", path,
                 MessageWithHint(kept.error()));
  }
}

ReadText LastGoodReader(const FlagValues& flags, std::string_view program) {
  return
      [config = LoadToFindAgent(flags), program](const std::string& path) -> Result<std::string> {
        return ReadInputFile(PathOfCopy(path, TRY(config), program));
      };
}

}  // namespace gpuward::config
