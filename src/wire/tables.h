// FlatBuffers tables straight from plain structs, for formats that no other language reads. A
// struct's `kFields` is its schema: the nth member is field n. Internal to this folder.
//
// A field that is absent keeps the struct's default, and one that is not known is passed over, so a
// list may grow at its end. An enum value that is not known is damage: it could be an order.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "wire/snapshot/parts.h"

namespace gpuward::wire::tables {

template <typename Struct>
inline constexpr std::nullptr_t kFields{};

template <>
inline constexpr std::tuple kFields<Identity>{
    &Identity::uuid, &Identity::name, &Identity::pci_address, &Identity::pci_id, &Identity::minor};

template <>
inline constexpr std::tuple kFields<Error>{&Error::code, &Error::message, &Error::hint};

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::same_as<T, WallTime> ||
                 std::same_as<T, std::chrono::nanoseconds>;

template <Scalar T>
auto ToWire(T value) {
  if constexpr (std::same_as<T, WallTime>) {
    return UnixNanoseconds(value);
  } else if constexpr (std::same_as<T, std::chrono::nanoseconds>) {
    return value.count();
  } else if constexpr (std::is_enum_v<T> || std::same_as<T, bool>) {
    return static_cast<std::uint8_t>(value);
  } else {
    return value;
  }
}

template <Scalar T>
using Wire = decltype(ToWire(T()));

template <Scalar T>
bool FromWire(Wire<T> wire, T& value) {
  if constexpr (std::is_enum_v<T>) {
    if (wire >= kWords<T>.size()) return false;
  }
  if constexpr (std::is_class_v<T>) {
    value = T(Elapsed(wire));
  } else {
    value = static_cast<T>(wire);
  }
  return true;
}

constexpr flatbuffers::voffset_t SlotOf(std::size_t field) {
  return static_cast<flatbuffers::voffset_t>(4 + 2 * field);
}

class Writer {
 public:
  template <typename Struct>
  std::string Finish(const Struct& root) {
    builder_.Finish(Child(root));
    return BytesOf(builder_);
  }

 private:
  /// What a table refers to has to be written before it. Null for what needs no such thing.
  template <typename T>
  Offset<void> Child(const T& value) {
    if constexpr (Scalar<T>) {
      return 0;
    } else {
      return std::apply([&](auto... members) { return Table(value.*members...); }, kFields<T>);
    }
  }
  template <typename T>
  Offset<void> Child(const std::optional<T>& value) {
    return value ? Child(*value) : 0;
  }
  Offset<void> Child(const std::string& text) { return builder_.CreateString(text).Union(); }
  Offset<void> Child(const std::vector<double>& list) {
    return builder_.CreateVector(list).Union();
  }
  template <typename T>
  Offset<void> Child(const std::vector<T>& list) {
    if (list.empty()) return 0;
    return PackEach(builder_, list, [&](const T& item) { return Child(item); }).Union();
  }

  template <typename... Members>
  Offset<void> Table(const Members&... members) {
    const std::array children{Child(members)...};
    const auto start = builder_.StartTable();
    std::size_t field = 0;
    ((Add(SlotOf(field), members, children[field]), ++field), ...);
    return builder_.EndTable(start);
  }

  template <typename T>
  void Add(flatbuffers::voffset_t slot, const T& value, Offset<void> child) {
    if constexpr (Scalar<T>) {
      builder_.AddElement(slot, ToWire(value));
    } else {
      builder_.AddOffset(slot, child);
    }
  }
  template <typename T>
  void Add(flatbuffers::voffset_t slot, const std::optional<T>& value, Offset<void> child) {
    if (value) Add(slot, *value, child);
  }

  Builder builder_{1024};
};

/// Verifies as it reads. Many offsets can point at the same bytes, so it also counts what it makes.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : words_(bytes.size() / 8 + 1),
        verifier_(Start(), bytes.size()),
        allowed_(16 * bytes.size() + 4096) {
    bytes.copy(reinterpret_cast<char*>(words_.data()), bytes.size());
  }

  template <typename Struct>
  bool Root(Struct& root) {
    return Follow(Start(), root);
  }

 private:
  using Bytes = const std::uint8_t*;

  Bytes Start() const { return reinterpret_cast<Bytes>(words_.data()); }

  bool Spend(std::size_t bytes) {
    spent_ += bytes;
    return spent_ <= allowed_;
  }

  template <typename T>
  bool Follow(Bytes offset, T& value) {
    const flatbuffers::uoffset_t distance = verifier_.VerifyOffset(offset - Start());
    return distance != 0 && Read(offset + distance, value);
  }

  bool Read(Bytes at, std::string& text) {
    const auto* string = reinterpret_cast<const flatbuffers::String*>(at);
    if (!verifier_.VerifyString(string) || !Spend(string->size())) return false;
    text = string->str();
    return true;
  }

  template <typename T>
  bool Read(Bytes at, std::vector<T>& list) {
    constexpr std::size_t kStride = Scalar<T> ? sizeof(T) : sizeof(flatbuffers::uoffset_t);
    if (!verifier_.VerifyVectorOrString(at, kStride)) return false;
    const std::size_t size = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(at);
    if (!Spend(size * sizeof(T))) return false;
    list.resize(size);
    at += sizeof(flatbuffers::uoffset_t);
    for (T& item : list) {
      if constexpr (Scalar<T>) {
        std::memcpy(&item, at, sizeof item);
      } else if (!Follow(at, item)) {
        return false;
      }
      at += kStride;
    }
    return true;
  }

  template <typename Struct>
  bool Read(Bytes at, Struct& value) {
    const auto& table = *reinterpret_cast<const flatbuffers::Table*>(at);
    std::size_t field = 0;
    const auto each = [&](auto... members) {
      return (Field(table, SlotOf(field++), value.*members) && ...);
    };
    return table.VerifyTableStart(verifier_) && std::apply(each, kFields<Struct>) &&
           verifier_.EndTable();
  }

  template <typename T>
  bool Field(const flatbuffers::Table& table, flatbuffers::voffset_t slot, T& value) {
    if (!table.CheckField(slot)) return true;
    if constexpr (Scalar<T>) {
      return table.VerifyField<Wire<T>>(verifier_, slot, sizeof(Wire<T>)) &&
             FromWire(table.GetField<Wire<T>>(slot, 0), value);
    } else {
      return table.VerifyOffset(verifier_, slot) && Follow(table.GetAddressOf(slot), value);
    }
  }
  template <typename T>
  bool Field(const flatbuffers::Table& table, flatbuffers::voffset_t slot,
             std::optional<T>& value) {
    return !table.CheckField(slot) || Field(table, slot, value.emplace(T{}));
  }

  /// Version 1 of the formats stores "no error" as an error with the code `kNone` and no message.
  bool Field(const flatbuffers::Table& table, flatbuffers::voffset_t slot,
             std::optional<Error>& value) {
    Error error{.code = ErrorCode::kNone};
    if (!Field(table, slot, error)) return false;
    if (error.code != ErrorCode::kNone || !error.message.empty()) value = std::move(error);
    return true;
  }

  std::vector<std::uint64_t> words_;  // A copy that is aligned as FlatBuffers needs.
  flatbuffers::Verifier verifier_;
  std::size_t allowed_;
  std::size_t spent_ = 0;
};

}  // namespace gpuward::wire::tables
