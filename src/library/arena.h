// Memory straight from the kernel, because malloc takes a lock.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <span>

namespace gpuward::library {

/// One mapping that is given out from front to back, and returned whole. Pages that are never given
/// out cost nothing.
class Arena {
 public:
  Arena() = default;
  /// The first `soon` bytes are made ready in one go, which is cheaper than a fault for each page.
  Arena(std::size_t size, std::size_t soon) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    whole_ = {static_cast<char*>(start), size};
    madvise(start, soon, MADV_POPULATE_WRITE);  // Older kernels refuse it, which does no harm.
  }

  /// Empty if there is no room, and from then on `IsFull`. The first starts a page.
  template <typename Item>
  std::span<Item> Make(std::size_t count) {
    const std::size_t bytes = (count * sizeof(Item) + kAlignment - 1) / kAlignment * kAlignment;
    full_ |= bytes > whole_.size() - used_;
    if (full_) return {};
    auto* items = reinterpret_cast<Item*>(whole_.data() + used_);
    used_ += bytes;
    std::uninitialized_default_construct_n(items, count);  // The mapping is zeros already.
    return {items, count};
  }

  /// Null stays null. There must be room.
  const char* Copy(const char* text) {
    if (!text) return nullptr;
    const std::span<char> copy = Make<char>(std::strlen(text) + 1);
    return static_cast<char*>(std::memcpy(copy.data(), text, copy.size()));
  }

  static std::size_t RoomFor(const char* text) { return text ? std::strlen(text) + kAlignment : 0; }

  bool IsFull() const { return full_; }

  /// The arena may itself live in what this takes away.
  void Free() const {
    if (!whole_.empty()) munmap(whole_.data(), whole_.size());
  }

 private:
  static constexpr std::size_t kAlignment = 16;

  std::span<char> whole_;
  std::size_t used_ = 0;
  bool full_ = false;
};

}  // namespace gpuward::library
