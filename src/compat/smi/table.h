// What nvidia-smi prints for people, and programs parse all the same.
#pragma once

#include <string>

#include "compat/roll.h"

namespace gpuward::compat::smi {

/// `shown` are those of the roll that were asked for.
std::string Table(const Roll& roll, std::span<const Entry> shown);
std::string GpuList(std::span<const Entry> shown);
std::string Versions(const Roll& roll);

}  // namespace gpuward::compat::smi
