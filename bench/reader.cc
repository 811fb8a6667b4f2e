// Times libgpuward against a running agent, and prints nanoseconds.
//   reader open     opening a client up to its first value: the first time, and the median
//   reader read N   the mean of N times acquiring, reading a value and releasing, in CPU time

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <vector>

#include "gpuward/gpuward.h"

namespace {

double Nanoseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

/// Stops the run unless there are GPUs to read.
gpuward_status Read(gpuward_client* client) {
  const gpuward_snapshot* snapshot = gpuward_acquire(client);
  if (snapshot->gpu_count == 0) std::exit(1);
  const gpuward_status status = gpuward_read(snapshot->gpus[0], GPUWARD_POWER_WATTS).status;
  gpuward_release(snapshot);
  return status;
}

double TimeOpening() {
  const double start = Nanoseconds(CLOCK_MONOTONIC);
  gpuward_client* client = gpuward_open(nullptr, 0);
  Read(client);
  const double taken = Nanoseconds(CLOCK_MONOTONIC) - start;
  gpuward_close(client);
  return taken;
}

double TimeReading(long count) {
  gpuward_client* client = gpuward_open(nullptr, 0);
  Read(client);
  const double start = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  for (long i = 0; i < count; ++i) Read(client);
  const double taken = Nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
  gpuward_close(client);
  return taken / static_cast<double>(count);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3 && argv[1] == std::string_view("read")) {
    std::printf("%.1f\n", TimeReading(std::atol(argv[2])));
    return 0;
  }
  std::vector<double> times(1001);
  std::ranges::generate(times, TimeOpening);
  const double first = times.front();
  std::ranges::sort(times);
  std::printf("%.0f %.0f\n", first, times[times.size() / 2]);
}
