// Keeps counts of joules and bytes from falling when the hardware's counter wraps or is reset, as
// it is on each suspend. They live in the agent because they must outlast any probe.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "model/gpu.h"

namespace gpuward::agent {

class Odometers {
 public:
  /// May be given the same sample many times.
  void Correct(const std::string& uuid, Sample& sample);

 private:
  struct Odometer {
    double Advance(double count);

    double last = 0;
    double fell_from = 0;  // If `last` was a fall that was taken for a reset.
    double offset = 0;
  };

  void Correct(const std::string& uuid, int tile, Readings& readings);

  std::map<std::tuple<std::string, int, Metric>, Odometer> odometers_;
};

}  // namespace gpuward::agent
