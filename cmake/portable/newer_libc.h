// What the sources take from a C library newer than glibc 2.17, as system calls. The portable build
// includes it in every file. The numbers come from this machine's kernel headers.
#pragma once
#pragma GCC system_header

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYS_close_range __NR_close_range
#define SYS_pidfd_send_signal __NR_pidfd_send_signal
#define SYS_renameat2 __NR_renameat2
#define RENAME_EXCHANGE 2
#define MADV_POPULATE_WRITE 23
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38

inline pid_t gettid() { return static_cast<pid_t>(syscall(__NR_gettid)); }

inline int memfd_create(const char* name, unsigned flags) {
  return static_cast<int>(syscall(__NR_memfd_create, name, flags));
}

/// Linux before 3.17 has no such call.
inline int getentropy(void* bytes, size_t size) {
  long got = TEMP_FAILURE_RETRY(syscall(__NR_getrandom, bytes, size, 0));
  if (got < 0 && errno == ENOSYS) {
    const int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    got = TEMP_FAILURE_RETRY(read(device, bytes, size));
    close(device);
  }
  return got == static_cast<long>(size) ? 0 : -1;
}
