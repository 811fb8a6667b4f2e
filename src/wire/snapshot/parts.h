// The tables that snapshots and probe messages share, to and from the model. Internal to this
// folder. Unpacking takes a verified buffer and tolerates any field being absent.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "model/node.h"
#include "snapshot_generated.h"

namespace gpuward::wire {

using Builder = flatbuffers::FlatBufferBuilder;
template <typename Table>
using Offset = flatbuffers::Offset<Table>;

Offset<flatbuffers::String> Pack(Builder& builder, const std::string& text);
Offset<fb::Identity> Pack(Builder& b, const Identity& identity);
Offset<fb::Attribute> Pack(Builder& b, const Attribute& attribute);
Offset<fb::Sample> Pack(Builder& b, const Sample& sample);
Offset<fb::PciePath> Pack(Builder& b, const PciePath& path);
Offset<fb::Driver> Pack(Builder& b, const DriverStatus& driver);
Offset<fb::Owner> Pack(Builder& b, const Owner& owner);
Offset<fb::Process> Pack(Builder& b, const Process& process);
Offset<fb::Reason> Pack(Builder& b, const HealthReason& reason);
Offset<fb::XidCount> Pack(Builder& b, const XidCount& xid);

std::string Unpack(const flatbuffers::String* text);
Identity Unpack(const fb::Identity* identity);
Attribute Unpack(const fb::Attribute* attribute);
Sample Unpack(const fb::Sample* table);
PciePath Unpack(const fb::PciePath* path);
DriverStatus Unpack(const fb::Driver* driver);
Owner Unpack(const fb::Owner* owner);
Process Unpack(const fb::Process* process);
HealthReason Unpack(const fb::Reason* reason);
XidCount Unpack(const fb::XidCount* xid);

/// Many offsets can point at the same bytes, so a small buffer that is sound can stand for
/// gigabytes. Unpacking asks here before it allocates, and leaves out what it is refused.
class Budget {
 public:
  /// Starts this thread's count anew.
  static void For(std::size_t buffer_size) {
    left = 32 * static_cast<std::int64_t>(buffer_size) + (4 << 20);
  }
  static bool Spend(std::size_t bytes) {
    left -= static_cast<std::int64_t>(bytes);
    return Holds();
  }
  static bool Holds() { return left >= 0; }

 private:
  static inline thread_local std::int64_t left = 0;
};

template <typename Item, typename PackItem>
auto PackEach(Builder& builder, const std::vector<Item>& items, PackItem pack) {
  std::vector<decltype(pack(items.front()))> packed;
  packed.reserve(items.size());
  for (const Item& item : items) packed.push_back(pack(item));
  return builder.CreateVector(packed);
}

template <typename Table, typename UnpackItem>
auto UnpackEach(const flatbuffers::Vector<Offset<Table>>* tables, UnpackItem unpack) {
  std::vector<decltype(unpack(*tables->Get(0)))> items;
  if (tables == nullptr || !Budget::Spend(tables->size() * sizeof items[0])) return items;
  items.reserve(tables->size());
  for (const Table* table : *tables) items.push_back(unpack(*table));
  return items;
}

/// For the items that have a `Pack` or an `Unpack` above. An empty list takes no room.
template <typename Item>
auto PackAll(Builder& builder, const std::vector<Item>& items) {
  const auto pack = [&](const Item& item) { return Pack(builder, item); };
  return items.empty() ? 0 : PackEach(builder, items, pack);
}

/// A field can leave an empty text out, but a list has to hold one.
inline auto PackAll(Builder& builder, const std::vector<std::string>& texts) {
  return texts.empty() ? 0 : builder.CreateVectorOfStrings(texts);
}

template <typename Table>
auto UnpackAll(const flatbuffers::Vector<Offset<Table>>* tables) {
  return UnpackEach(tables, [](const Table& table) { return Unpack(&table); });
}

/// Held within about 90 years, so that sums of a few times from a damaged buffer cannot overflow.
inline std::chrono::nanoseconds Elapsed(std::int64_t count) {
  return std::chrono::nanoseconds(std::clamp<std::int64_t>(count, 0, INT64_MAX / 3));
}

inline std::int64_t UnixNanoseconds(WallTime time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

inline WallTime FromUnix(std::int64_t nanoseconds) { return WallTime(Elapsed(nanoseconds)); }

template <typename Enum>
std::uint8_t Code(Enum value) {
  return static_cast<std::uint8_t>(value);
}

template <typename Enum>
std::optional<std::uint8_t> Code(std::optional<Enum> value) {
  return value ? std::optional(Code(*value)) : std::nullopt;
}

/// `unknown` stands in for a value that a later release added.
template <typename Enum>
Enum FromCode(std::uint8_t code, Enum unknown) {
  return code < kWords<Enum>.size() ? static_cast<Enum>(code) : unknown;
}

/// What `unpack` makes of the table at the root. None if the bytes are damaged, or if `admits`,
/// which sees them before they are verified, says no.
template <typename Root, typename Unpacker>
auto UnpackRoot(std::string_view bytes, const char* identifier, Unpacker unpack,
                bool (*admits)(std::span<const std::uint8_t>) = nullptr)
    -> std::optional<std::invoke_result_t<Unpacker, const Root&>> {
  constexpr std::size_t kSmallest = 12;
  std::vector<std::uint64_t> words(bytes.size() / 8 + 1);  // Aligned as FlatBuffers needs.
  bytes.copy(reinterpret_cast<char*>(words.data()), bytes.size());
  const std::span aligned(reinterpret_cast<const std::uint8_t*>(words.data()), bytes.size());
  if (bytes.size() < kSmallest || (admits && !admits(aligned))) return std::nullopt;
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  if (!verifier.VerifyBuffer<Root>(identifier)) return std::nullopt;
  Budget::For(bytes.size());
  auto value = unpack(*flatbuffers::GetRoot<Root>(words.data()));
  if (!Budget::Holds()) return std::nullopt;
  return value;
}

inline std::string BytesOf(const Builder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace gpuward::wire
