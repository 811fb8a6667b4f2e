#include "stated.h"

#include <fstream>
#include <string>

#include <gtest/gtest.h>

namespace gpuward {

std::size_t Limit(std::string_view name) {
  const std::string start = "| " + std::string(name) + " | ";
  std::ifstream page(GPUWARD_LIMITS);
  for (std::string row; std::getline(page, row);) {
    if (!row.starts_with(start)) continue;
    std::string value = row.substr(start.size(), row.find('|', start.size()) - start.size());
    std::erase(value, ',');
    return std::stoul(value) * (value.contains("KiB") ? 1024 : 1) *
           (value.contains("MiB") ? 1024 * 1024 : 1);
  }
  ADD_FAILURE() << GPUWARD_LIMITS " has no row " << name;
  return 1;
}

}  // namespace gpuward
