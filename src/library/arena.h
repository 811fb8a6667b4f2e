// Allocates memory directly from the kernel, because malloc takes a lock. An arena is not
// thread-safe.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <span>

namespace gpuward::library {

/// A bump allocator over one anonymous mapping, which is freed all at once. Pages that are never
/// allocated use no memory.
class Arena {
 public:
  Arena() = default;
  /// Prefaults the first `prefault_size` bytes, which is cheaper than a page fault for each page.
  Arena(std::size_t size, std::size_t prefault_size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    mapping_ = {static_cast<char*>(start), size};
    // Older kernels reject this advice, which does no harm.
    madvise(start, prefault_size, MADV_POPULATE_WRITE);
  }

  /// Allocates `count` items. If they do not fit, this call and all later calls return an empty
  /// span, and `IsFull` becomes true. The first allocation is aligned to a page.
  template <typename Item>
  std::span<Item> Make(std::size_t count) {
    const std::size_t bytes = (count * sizeof(Item) + kAlignment - 1) / kAlignment * kAlignment;
    full_ |= bytes > mapping_.size() - used_;
    if (full_) return {};
    auto* items = reinterpret_cast<Item*>(mapping_.data() + used_);
    used_ += bytes;
    std::uninitialized_default_construct_n(items, count);  // The mapping is already zeroed.
    return {items, count};
  }

  /// Copies a string into the arena, which must have room for it. Returns null for null.
  const char* Copy(const char* text) {
    if (!text) return nullptr;
    const std::span<char> copy = Make<char>(std::strlen(text) + 1);
    return static_cast<char*>(std::memcpy(copy.data(), text, copy.size()));
  }

  /// Returns an upper bound on the number of bytes that `Copy` needs.
  static std::size_t SizeToCopy(const char* text) {
    return text ? std::strlen(text) + kAlignment : 0;
  }

  bool IsFull() const { return full_; }

  /// Unmaps the memory. The `Arena` object itself may be stored in that memory.
  void Free() const {
    if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
  }

 private:
  static constexpr std::size_t kAlignment = 16;

  std::span<char> mapping_;
  std::size_t used_ = 0;
  bool full_ = false;
};

}  // namespace gpuward::library
