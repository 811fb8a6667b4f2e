#include "kube/cdi/hook/ld_cache.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdint>
#include <cstring>
#include <vector>

namespace gpuward::kube::cdi {
namespace {

constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
// Before glibc 2.32, ldconfig put a table for libc5 in front of the one that the loader reads.
constexpr std::string_view kLibc5Magic = "ld.so-1.7.0";
constexpr std::size_t kLibc5CountOffset = 12;
constexpr std::size_t kLibc5HeaderSize = 16;
constexpr std::size_t kLibc5EntrySize = 12;
constexpr std::size_t kMaxEntries = 50'000;

// These flags mark a 64-bit glibc library of this machine's architecture.
#ifdef __aarch64__
constexpr std::int32_t kNativeFlags = 0x0a03;
#else
constexpr std::int32_t kNativeFlags = 0x0303;
#endif
// An entry with this bit is a variant for newer CPUs, which refers to a table that is not copied.
// The loader then takes the library's plain build.
constexpr std::uint64_t kCpuVariantBit = std::uint64_t{1} << 62;

struct CacheHeader {
  std::array<char, kMagic.size()> magic;
  std::uint32_t count;
  std::uint32_t strings_size;
  std::array<std::uint32_t, 5> extensions;
};

struct CacheRecord {
  std::int32_t flags;
  std::uint32_t name_offset;  // Both offsets count from the start of the header.
  std::uint32_t path_offset;
  std::uint32_t os_version;
  std::uint64_t hardware_capabilities;
};

struct CacheEntry {
  CacheRecord record;
  std::string_view name;
  std::string_view path;
};

Failure Damaged() { return Fail("the image's /etc/ld.so.cache is damaged"); }

template <typename Value>
Result<Value> ValueAt(std::string_view bytes, std::size_t offset) {
  if (offset + sizeof(Value) > bytes.size()) return Damaged();
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

Result<std::string_view> TextAt(std::string_view bytes, std::size_t offset) {
  const std::string_view rest = bytes.substr(std::min(offset, bytes.size()), PATH_MAX);
  if (!rest.contains('\0')) return Damaged();
  return rest.substr(0, rest.find('\0'));
}

Result<std::vector<CacheEntry>> ReadEntries(std::string_view cache) {
  std::vector<CacheEntry> entries;
  if (cache.empty()) return entries;
  if (cache.starts_with(kLibc5Magic)) {
    const std::size_t end =
        kLibc5HeaderSize + kLibc5EntrySize * TRY(ValueAt<std::uint32_t>(cache, kLibc5CountOffset));
    cache.remove_prefix(std::min(cache.size(), (end + 7) / 8 * 8));
  }
  const CacheHeader header = TRY(ValueAt<CacheHeader>(cache, 0));
  if (!cache.starts_with(kMagic) || header.count > kMaxEntries) return Damaged();
  for (std::size_t i = 0; i < header.count; ++i) {
    const CacheRecord record =
        TRY(ValueAt<CacheRecord>(cache, sizeof(CacheHeader) + i * sizeof(CacheRecord)));
    entries.push_back(
        {record, TRY(TextAt(cache, record.name_offset)), TRY(TextAt(cache, record.path_offset))});
  }
  return entries;
}

/// Removes the first character from `name`, or its first run of digits, and returns its rank. The
/// loader compares numbers by their values, and ranks them above all other characters.
std::uint64_t TakeRank(std::string_view& name) {
  const auto starts_with_digit = [&] {
    return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) != 0;
  };
  if (!starts_with_digit()) {
    const auto character = static_cast<unsigned char>(name.front());
    name.remove_prefix(1);
    return character;
  }
  std::uint32_t number = 0;
  for (; starts_with_digit(); name.remove_prefix(1)) number = number * 10 + (name.front() - '0');
  return std::uint64_t{UCHAR_MAX} + 1 + number;
}

/// The loader makes a binary search, and expects the names in descending order.
bool ComesBefore(std::string_view first, std::string_view second) {
  while (!first.empty() && !second.empty()) {
    const std::uint64_t first_rank = TakeRank(first);
    const std::uint64_t second_rank = TakeRank(second);
    if (first_rank != second_rank) return first_rank > second_rank;
  }
  return !first.empty();
}

template <typename Value>
void Append(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string Encode(const std::vector<CacheEntry>& entries) {
  std::string records;
  std::string strings;
  const auto add_string = [&](std::string_view text) {
    const std::size_t offset =
        sizeof(CacheHeader) + entries.size() * sizeof(CacheRecord) + strings.size();
    strings.append(text).push_back('\0');
    return static_cast<std::uint32_t>(offset);
  };
  for (const CacheEntry& entry : entries) {
    CacheRecord record = entry.record;
    record.name_offset = add_string(entry.name);
    record.path_offset = add_string(entry.path);
    Append(records, record);
  }
  CacheHeader header{{},
                     static_cast<std::uint32_t>(entries.size()),
                     static_cast<std::uint32_t>(strings.size()),
                     {}};
  std::ranges::copy(kMagic, header.magic.begin());
  std::string bytes;
  Append(bytes, header);
  return bytes + records + strings;
}

}  // namespace

Result<std::string> AddToLdCache(std::string_view cache, const LibraryPaths& libraries) {
  std::vector<CacheEntry> entries = TRY(ReadEntries(cache));
  std::erase_if(entries, [&](const CacheEntry& entry) {
    return (entry.record.hardware_capabilities & kCpuVariantBit) != 0 ||
           (entry.record.flags == kNativeFlags && libraries.contains(std::string(entry.name)));
  });
  for (const auto& [name, path] : libraries) {
    const auto place = std::ranges::find_if(
        entries, [&](const CacheEntry& entry) { return !ComesBefore(entry.name, name); });
    entries.insert(place, {{kNativeFlags, 0, 0, 0, 0}, name, path});
  }
  return Encode(entries);
}

}  // namespace gpuward::kube::cdi
