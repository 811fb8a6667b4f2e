// Shows frames on the terminal and reads keys, through curses. Create at most one `Display`, and
// use it only on the main thread.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/system/file.h"
#include "cli/top/canvas.h"
#include "cli/top/keys.h"

namespace gpuward::cli::top {

class Display {
 public:
  /// Fails unless stdout is a terminal.
  static Result<> Check();
  /// Call this before starting any thread, because it blocks signals.
  static Result<std::unique_ptr<Display>> Open();

  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display();

  Dimensions GetSize() const { return size_; }
  bool Unicode() const { return unicode_; }

  void Show(Canvas canvas);

  /// Waits for a key, a resize, input on the descriptor `other`, or the timeout. It also handles
  /// Ctrl-Z. Returns false if the terminal has closed.
  bool Wait(int other, std::chrono::milliseconds timeout);

  std::optional<KeyCode> NextKey();
  /// Discards the keys that were typed but have not been read yet.
  static void DropKeys();

 private:
  Display() = default;

  void Resize();
  void Suspend();
  void Resume();
  void ShowRow(const Canvas& canvas, int y) const;

  int input_ = 0;
  Fd signals_;
  Dimensions size_;
  bool unicode_ = false;
  bool colour_ = false;
  Canvas shown_;
};

}  // namespace gpuward::cli::top
