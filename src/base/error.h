// Errors are values: what happened and why, then what to do about it.
#pragma once

#include <cerrno>
#include <expected>
#include <functional>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace gpuward {

enum class ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2 };

struct Error {
  std::string message;
  std::string cure = {};
  ExitStatus status = ExitStatus::kFailed;
  int system_code = 0;  ///< The errno behind it, if any.
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

inline Failure Fail(std::string message, std::string cure = {}) {
  return Failure(Error{.message = std::move(message), .cure = std::move(cure)});
}

/// A mistake in what the user typed or wrote, as opposed to a fault of the machine.
inline Failure Refuse(std::string message, std::string cure = {}) {
  return Failure(Error{std::move(message), std::move(cure), ExitStatus::kBadInput});
}

Failure FailWithCode(int system_code, std::string_view attempt);

/// "<attempt>: <errno's text>".
template <typename... Args>
Failure FailWithErrno(fmt::format_string<Args...> attempt, Args&&... args) {
  const int code = errno;
  return FailWithCode(code, fmt::format(attempt, std::forward<Args>(args)...));
}

/// The message and its cure on one line, for logs.
std::string OneLine(const Error& error);

/// Runs a program's body, prints its error or exception on stderr, and gives the exit status.
int RunProgram(const std::function<Result<ExitStatus>()>& body) noexcept;

}  // namespace gpuward

/// The value of a `Result`, or a return of its error from the enclosing function.
#define TRY(...) GPUWARD_TRY(__COUNTER__, __VA_ARGS__)
#define GPUWARD_TRY(number, ...) GPUWARD_TRY_NUMBERED(number, __VA_ARGS__)
#define GPUWARD_TRY_NUMBERED(number, ...)                                         \
  ({                                                                              \
    auto tried##number = (__VA_ARGS__);                                           \
    if (!tried##number) return std::unexpected(std::move(tried##number).error()); \
    *std::move(tried##number);                                                    \
  })
