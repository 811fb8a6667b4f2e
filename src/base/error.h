// The one error type. Errors are values: a function that can fail returns a `Result`.
#pragma once

#include <cerrno>
#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "base/error_code.h"

namespace gpuward {

/// The status with which a gpuward program exits.
enum class ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2 };

struct Error {
  ErrorCode code = ErrorCode::kFailed;
  std::string message = {};  ///< What happened, and why.
  std::string hint = {};     ///< What the user can do about it. It may be empty.
  ExitStatus exit_status = ExitStatus::kFailed;  ///< For a program that ends with this error.
  int system_code = 0;                           ///< The errno that caused the error, or 0.

  bool operator==(const Error&) const = default;
};

/// Returns `kNone` if there is no error.
inline ErrorCode CodeOf(const std::optional<Error>& error) {
  return error ? error->code : ErrorCode::kNone;
}

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

inline Failure Fail(ErrorCode code, std::string message, std::string hint = {}) {
  return Failure(Error{code, std::move(message), std::move(hint)});
}

inline Failure Fail(std::string message, std::string hint = {}) {
  return Fail(ErrorCode::kFailed, std::move(message), std::move(hint));
}

/// Reports a mistake in what the user typed or wrote, as opposed to a fault of the machine.
inline Failure BadInput(std::string message, std::string hint = {}) {
  return Failure(
      Error{ErrorCode::kBadParameter, std::move(message), std::move(hint), ExitStatus::kBadInput});
}

Failure FailWithSystemCode(int system_code, std::string_view attempt);

/// Returns an error whose message is "<attempt>: <the text of the current errno>".
template <typename... Args>
Failure FailWithErrno(fmt::format_string<Args...> attempt, Args&&... args) {
  const int code = errno;
  return FailWithSystemCode(code, fmt::format(attempt, std::forward<Args>(args)...));
}

/// Returns the message and the hint on one line, for logs.
std::string MessageWithHint(const Error& error);

/// Runs a program's body, prints its error or exception on stderr, and returns the exit status.
int RunProgram(const std::function<Result<ExitStatus>()>& body) noexcept;

}  // namespace gpuward

/// Evaluates to the value of a `Result`. If the `Result` holds an error, the enclosing function
/// returns that error.
#define TRY(...) GPUWARD_TRY(__COUNTER__, __VA_ARGS__)
#define GPUWARD_TRY(number, ...) GPUWARD_TRY_NUMBERED(number, __VA_ARGS__)
#define GPUWARD_TRY_NUMBERED(number, ...)                                         \
  ({                                                                              \
    auto tried##number = (__VA_ARGS__);                                           \
    if (!tried##number) return std::unexpected(std::move(tried##number).error()); \
    *std::move(tried##number);                                                    \
  })
