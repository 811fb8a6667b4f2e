// File names put together on the stack. In a new process, snprintf's page faults alone would take a
// quarter of the time that opening does.
#pragma once

#include <array>
#include <charconv>
#include <string_view>

namespace gpuward::library {

class Path {
 public:
  /// Of texts and numbers.
  template <typename... Pieces>
  explicit Path(Pieces... pieces) {
    (Add(pieces), ...);
  }

  /// One that is too long comes out empty, which names no file.
  const char* Get() const { return size_ < text_.size() ? text_.data() : ""; }

 private:
  void Add(std::string_view piece) {
    for (const char c : piece) {
      if (size_ < text_.size()) text_[size_++] = c;
    }
  }
  void Add(unsigned number) {
    std::array<char, 10> digits{};
    Add({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
  }

  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

}  // namespace gpuward::library
