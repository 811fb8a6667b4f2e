// Steps that no signal may come between.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace gpuward {

/// Holds back all of this thread's signals, but those of its own faults, for as long as it lasts.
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

/// For a program with an event loop. A handler that ran on another thread than the loop's could
/// write to the loop's pipe while that is being closed.
template <typename Thread = std::thread, typename Body>
Thread ThreadWithoutSignals(Body body) {
  const SignalBlocker inherited;
  return Thread(std::move(body));
}

}  // namespace gpuward
