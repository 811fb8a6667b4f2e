// Keeps signals away from a block of code or from a new thread.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace gpuward {

/// While this object exists, the calling thread blocks every signal except SIGSEGV, SIGBUS, SIGFPE
/// and SIGILL.
class SignalBlocker {
 public:
  SignalBlocker() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// Starts a thread that has signals blocked. A program with an event loop needs this, because a
/// signal handler on another thread could write to the loop's pipe while the pipe is being closed.
template <typename Thread = std::thread, typename Body>
Thread ThreadWithoutSignals(Body body) {
  const SignalBlocker inherited;
  return Thread(std::move(body));
}

}  // namespace gpuward
