// Builds file paths on the stack. It avoids snprintf, whose page faults in a new process would take
// a quarter of the time that the first snapshot takes to load.
#pragma once

#include <array>
#include <charconv>
#include <string_view>

namespace gpuward::library {

class StackPath {
 public:
  /// Concatenates strings and unsigned numbers.
  template <typename... Pieces>
  explicit StackPath(Pieces... pieces) {
    (Add(pieces), ...);
  }

  /// Returns an empty string, which names no file, if the path is too long.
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
