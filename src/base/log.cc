#include "base/log.h"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/system/process.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

spdlog::logger& Logger() {
  // The logger is never destroyed, because a worker thread may still log while the program exits.
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("gpuward", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const bool journal_adds_time = GetEnvironmentVariable("JOURNAL_STREAM").has_value();
    made->set_pattern(journal_adds_time ? "%l: %v" : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
                      spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

}  // namespace

void Log(LogLevel level, std::string_view message) {
  static constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  Logger().log(kLevels[static_cast<std::size_t>(level)], spdlog::string_view_t(Printable(message)));
}

}  // namespace gpuward
