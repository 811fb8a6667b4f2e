#include "base/error.h"

#include <cstdio>
#include <exception>
#include <system_error>

#include "base/unicode.h"

namespace gpuward {

Failure FailWithCode(int system_code, std::string_view attempt) {
  return Failure(
      Error{.message = fmt::format("{}: {}", attempt, std::generic_category().message(system_code)),
            .system_code = system_code});
}

std::string OneLine(const Error& error) {
  return error.cure.empty() ? error.message : error.message + "; " + error.cure;
}

int RunProgram(const std::function<Result<ExitStatus>()>& body) noexcept {
  try {
    const Result<ExitStatus> result = body();
    if (result) return static_cast<int>(*result);
    const Error& error = result.error();
    fmt::print(stderr, "gpuward: {}\n", Printable(error.message));
    if (!error.cure.empty()) fmt::print(stderr, "  {}\n", Printable(error.cure));
    return static_cast<int>(error.status);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "gpuward: %s\n", exception.what());
    return static_cast<int>(ExitStatus::kFailed);
  }
}

}  // namespace gpuward
