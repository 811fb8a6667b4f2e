#include "base/error.h"

#include <cstdio>
#include <exception>
#include <system_error>

#include "base/text/unicode.h"

namespace gpuward {

Failure FailWithSystemCode(int system_code, std::string_view attempt) {
  return Failure(
      Error{.message = fmt::format("{}: {}", attempt, std::generic_category().message(system_code)),
            .system_code = system_code});
}

std::string MessageWithHint(const Error& error) {
  return error.hint.empty() ? error.message : error.message + "; " + error.hint;
}

int RunProgram(const std::function<Result<ExitStatus>()>& body) noexcept {
  try {
    const Result<ExitStatus> result = body();
    if (result) return static_cast<int>(*result);
    const Error& error = result.error();
    fmt::print(stderr, "gpuward: {}\n", Printable(error.message));
    if (!error.hint.empty()) fmt::print(stderr, "  {}\n", Printable(error.hint));
    return static_cast<int>(error.exit_status);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "gpuward: %s\n", exception.what());
    return static_cast<int>(ExitStatus::kFailed);
  }
}

}  // namespace gpuward
