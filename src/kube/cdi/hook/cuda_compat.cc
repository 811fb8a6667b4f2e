#include "kube/cdi/hook/cuda_compat.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "kube/apiserver/json.h"

namespace gpuward::kube::cdi {
namespace {

constexpr std::string_view kCompatDirectory = "/usr/local/cuda/compat";
constexpr std::string_view kLibraryPrefix = "libcuda.so.";
constexpr std::string_view kNoteSection = ".note.cuda.fwd_compatibility";
constexpr std::size_t kMaxNoteBytes = std::size_t{64} << 10;

/// Splits "570.86.15" into its numbers. Returns none unless there are two or more.
std::vector<std::int64_t> ParseVersion(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : Split(text, '.')) {
    const auto number = ParseInteger(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  if (numbers.size() < 2) numbers.clear();
  return numbers;
}

/// Bytes beyond the end of the file read as zeros.
template <typename Value>
Value ReadAt(const Fd& file, std::uint64_t offset) {
  Value value{};
  std::ignore = pread(file.Get(), &value, sizeof value, static_cast<off_t>(offset));
  return value;
}

/// Returns the JSON text in which the library lists the drivers that it supports, or nothing.
std::string ReadCompatNote(const Fd& library) {
  const auto header = ReadAt<Elf64_Ehdr>(library, 0);
  const auto section_at = [&](std::size_t index) {
    return ReadAt<Elf64_Shdr>(library, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const Elf64_Off names = section_at(header.e_shstrndx).sh_offset;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    if (section.sh_type != SHT_NOTE) continue;
    const auto name =
        ReadAt<std::array<char, kNoteSection.size()>>(library, names + section.sh_name);
    if (!std::ranges::equal(name, kNoteSection)) continue;
    // The text follows the note's header and its owner's name, and is padded with zeros.
    const auto note = ReadAt<Elf64_Nhdr>(library, section.sh_offset);
    const auto bytes = ReadAt<std::array<char, kMaxNoteBytes>>(
        library, section.sh_offset + sizeof note + note.n_namesz);
    std::string_view text(bytes.data(), bytes.size());
    text.remove_prefix(std::min(text.size(), text.find_first_not_of('\0')));
    text = text.substr(0, note.n_descsz);
    return std::string(text.substr(0, text.find('\0')));
  }
  return {};
}

/// Opens only a regular file: an image could hold a device file or a link under the name.
Fd OpenRegularFile(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).value_or(Fd());
}

}  // namespace

std::optional<std::string> FindUsableCudaCompat(const std::string& container_root,
                                                std::string_view driver_version) {
  const std::string directory = RealPathUnder(container_root, kCompatDirectory);
  const std::vector<std::int64_t> driver = ParseVersion(driver_version);
  if (directory.empty() || driver.empty()) return std::nullopt;

  const std::string seen = PathUnder(container_root, directory);
  std::vector<std::int64_t> compat;
  Fd library;
  for (const std::string& name : ListDirectory(seen)) {
    if (!name.starts_with(kLibraryPrefix)) continue;
    std::vector<std::int64_t> version = ParseVersion(name.substr(kLibraryPrefix.size()));
    Fd file = version.empty() ? Fd() : OpenRegularFile(fmt::format("{}/{}", seen, name));
    if (!file) continue;
    if (library) return std::nullopt;  // With two versions, nothing says which one is meant.
    library = std::move(file);
    compat = std::move(version);
  }
  if (!library) return std::nullopt;

  // An older library has no note, and is used only if it is of a later branch than the driver.
  const Result<DocumentValue> note = ParseJson(ReadCompatNote(library));
  const auto is_drivers_branch = [&](const DocumentValue& branch) {
    return ParseInteger(branch.text) == driver.front();
  };
  const bool usable = note ? compat > driver && std::ranges::any_of(At(*note, {"Driver"}).Items(),
                                                                    is_drivers_branch)
                           : compat.front() > driver.front();
  return usable ? std::optional(directory) : std::nullopt;
}

}  // namespace gpuward::kube::cdi
