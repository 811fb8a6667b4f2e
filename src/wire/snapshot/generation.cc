#include "wire/snapshot/generation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace gpuward::wire {

Result<std::shared_ptr<Generation>> MapGeneration(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
  if (fd < 0) return FailWithErrno("cannot open {}", path);
  fchmod(fd, 0644);
  // Allocating the block first means that a full disk cannot turn a later write into SIGBUS.
  int error = posix_fallocate(fd, 0, sizeof(Generation));
  void* mapped = mmap(nullptr, sizeof(Generation), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) error = errno;
  close(fd);
  if (mapped == MAP_FAILED) return FailWithSystemCode(error, "cannot map " + path);

  std::shared_ptr<Generation> generation(static_cast<Generation*>(mapped),
                                         [](Generation* g) { munmap(g, sizeof(Generation)); });
  if (error != 0) return FailWithSystemCode(error, "cannot write " + path);
  generation->magic = {'G', 'P', 'U', 'G'};
  generation->format_version = 1;
  return generation;
}

}  // namespace gpuward::wire
