// What the extras ask of the operating system. posix.cpp has it for Linux and macOS, and windows.cpp for Windows.
#pragma once

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

namespace tarn::os {

namespace fs = std::filesystem;

/// The file in a folder that is locked for it, and is there only for as long.
inline constexpr const char* lock_name = ".tarn.lock";

/// The system drops a lock with the process, however that ends. A file system that has no locks grants them all.
struct FolderLock {
  bool granted;
  std::shared_ptr<void> held;
};
FolderLock lock_folder(const fs::path& folder);

/// Has the C library take this thread's text for UTF-8, for as long as the result lives.
std::shared_ptr<void> use_utf8_locale();

/// The last signal that `catch_stop_signals` caught.
inline std::atomic<int> stop_signal = 0;

/// Has Ctrl-C, SIGTERM and a terminal or pipe that closes only set `stop_signal`, and makes a file size limit an error
/// like a full disk. A second Ctrl-C or SIGTERM ends the program. The result puts the program's own handlers back.
std::function<void()> catch_stop_signals();

/// The columns of the terminal behind stdout or stderr, which then obeys ANSI codes, or nothing if there is none.
/// A terminal that does not know has 0.
std::optional<int> terminal_columns(std::FILE* stream);

}  // namespace tarn::os
