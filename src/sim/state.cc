#include "sim/state.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <ctime>
#include <numbers>
#include <random>

#include <fmt/core.h>

namespace gpuward::sim {
namespace {

double Angle(const Gpu& gpu, double seconds) {
  return 2 * std::numbers::pi * seconds / gpu.period + gpu.phase;
}

}  // namespace

bool Process::RunsAt(double seconds) const {
  return pid != 0 && (period == 0 || std::fmod(seconds, period) < period / 2);
}

double Gpu::LoadAt(double seconds) const {
  const Value& load = (*this)["load"];
  return std::lerp(load.idle, load.busy, (1 + std::sin(Angle(*this, seconds))) / 2);
}

double Gpu::At(Key key, double seconds) const {
  const double value = std::lerp((*this)[key].idle, (*this)[key].busy, LoadAt(seconds));
  if (key.index != Key("core_clock_hertz").index || locked_megahertz[1] == 0) return value;
  return std::min(std::max(value, locked_megahertz[0] * 1e6), locked_megahertz[1] * 1e6);
}

double Gpu::Accumulated(Key key, double seconds) const {
  const double span = seconds - settled_at;
  const double wave = (std::cos(Angle(*this, settled_at)) - std::cos(Angle(*this, seconds))) *
                      period / (2 * std::numbers::pi);
  const Value& load = (*this)["load"];
  const double work = load.idle * span + (load.busy - load.idle) * (span + wave) / 2;
  const Value& value = (*this)[key];
  return settled_integrals[key.index] + value.idle * span + (value.busy - value.idle) * work;
}

void Gpu::Settle(double seconds) {
  for (std::size_t i = 0; i < values.size(); ++i)
    settled_integrals[i] = Accumulated(Key(i), seconds);
  settled_at = seconds;
}

void Gpu::Reset(double seconds) {
  Settle(seconds);
  settled_integrals = {};
  const auto hold = [&](Key key, double value) { (*this)[key].idle = (*this)[key].busy = value; };
  for (const Key key : {Key("energy_joules"), Key("recovery_action_code"), Key("row_remap_pending"),
                        Key("compute_mode"), Key("ecc_corrected_volatile_errors"),
                        Key("ecc_uncorrected_volatile_errors")}) {
    hold(key, 0);
  }
  hold("power_limit_watts", UsualWatts());
  if (pending_ecc >= 0) hold("ecc_enabled", pending_ecc);
  if (pending_mig >= 0) hold("partitioning_enabled", pending_mig);
  pending_ecc = pending_mig = -1;
  locked_megahertz = {};
}

std::string Gpu::NextMigUuid() {
  return MadeUpUuid("MIG", fmt::format("{}/{}", uuid.View(), mig_instances_made++));
}

double State::Now() const {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9 - began;
}

State* MapState(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (fd < 0) return nullptr;
  flock(fd, LOCK_SH);
  void* mapped = lseek(fd, 0, SEEK_END) == sizeof(State)
                     ? mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  if (mapped == MAP_FAILED) {
    close(fd);
    return nullptr;
  }
  // It stays open for the lock, which on a container's overlayfs a mapping does not keep.
  madvise(mapped, sizeof(State), MADV_RANDOM);
  auto* state = static_cast<State*>(mapped);
  return state->format_version == State::kFormatVersion ? state : nullptr;
}

const std::string& OwnDirectory() {
  static const std::string directory = [] {
    const char* named = std::getenv("GPUWARD_SIM_DIR");
    if (named && *named != '\0') return std::string(named);
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&MapState), &self);
    const std::string library = self.dli_fname;
    return library.substr(0, library.rfind('/')) + "/..";
  }();
  return directory;
}

State* OwnState() {
  static State* const state = MapState(OwnDirectory() + kStateFile);
  return state;
}

int HoldNvml(const std::string& directory) {
  const int fd = open((directory + kStateFile).c_str(), O_RDONLY | O_CLOEXEC);
  struct flock lock{};
  lock.l_type = F_RDLCK;
  fcntl(fd, F_SETLK, &lock);
  return fd;
}

bool OthersHoldNvml(const std::string& directory) {
  // Never closed, since that would drop this process's own lock.
  static const int fd = open((directory + kStateFile).c_str(), O_RDONLY | O_CLOEXEC);
  struct flock lock{};
  lock.l_type = F_WRLCK;
  return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::string MadeUpUuid(std::string_view prefix, std::string_view seed) {
  std::seed_seq sequence(seed.begin(), seed.end());
  std::array<std::uint32_t, 4> words{};
  sequence.generate(words.begin(), words.end());
  return fmt::format("{}-{:08x}-{:04x}-{:04x}-{:04x}-{:04x}{:08x}", prefix, words[0],
                     words[1] >> 16, words[1] & 0xFFFF, words[2] >> 16, words[2] & 0xFFFF,
                     words[3]);
}

bool IsMapped(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const bool mapped = flock(fd, LOCK_EX | LOCK_NB) != 0;
  close(fd);
  return mapped;
}

}  // namespace gpuward::sim
