#include "base/system/random.h"

#include <unistd.h>

#include <random>
#include <system_error>

#include "base/text/strings.h"

namespace gpuward {

std::string RandomHex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (getentropy(random.data(), bytes) != 0)
    throw std::system_error(errno, std::system_category(), "getentropy");
  return Hex(random);
}

std::chrono::nanoseconds RandomDuration(std::chrono::nanoseconds max) {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return std::chrono::nanoseconds(
      std::uniform_int_distribution<std::int64_t>(0, max.count())(generator));
}

}  // namespace gpuward
