// The terminal, behind a header that shows no curses. There may be one, on the main thread.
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
  /// Call it before any thread is started, as it blocks signals.
  static Result<std::unique_ptr<Display>> Open();

  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display();

  Size Extent() const { return size_; }
  bool Unicode() const { return unicode_; }

  void Show(Canvas canvas);

  /// Until there is a key, a new size, or something to read on `other`. It sees to Ctrl-Z. False if
  /// the terminal has gone.
  bool Wait(int other, std::chrono::milliseconds timeout);

  std::optional<Key> NextKey();
  static void DropKeys();

 private:
  Display() = default;

  void Resize();
  void Suspend();
  void Resume();
  void ShowRow(const Canvas& canvas, int y) const;

  int input_ = 0;
  Fd signals_;
  Size size_;
  bool unicode_ = false;
  bool colour_ = false;
  Canvas shown_;
};

}  // namespace gpuward::cli::top
