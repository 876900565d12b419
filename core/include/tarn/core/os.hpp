// All that tarn asks of the operating system beyond the standard library. src/runtime/os/posix.cpp has it for Linux and
// macOS, and src/runtime/os/windows.cpp for Windows. What fails sets errno. This header is not installed.
#pragma once

#include <tarn/core/shape.hpp>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

namespace tarn::core::os {

namespace fs = std::filesystem;

// Memory and threads.

inline constexpr std::size_t alignment = 64;

/// Aligned memory, or null.
void* allocate(std::size_t bytes);
void release(void* block);

/// The memory that the machine has, or less if a container or a job says so.
Index memory_bytes();

/// The cores that this process may use, or 0 if that is unknown.
int core_count();

/// As std::atomic's wait and notify_all, with which GCC 12 on Windows can miss a change (its bug 106183).
void wait_while(std::atomic<int>& value, int old);
void wake_all(std::atomic<int>& value);

/// Stands in for the destructor of a thread_local, which GCC on Windows runs after it has freed the variable.
void at_thread_exit(std::function<void()> action);

// Files.

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

File open_to_read(const fs::path& path);
File open_to_write(const fs::path& path);

/// The file that `path` leads to through any links, which need not exist yet. Empty if no new file can take its place:
/// a device, a pipe, an open file such as /dev/stdout, or one that we may not write or rename.
fs::path replaceable_target(const fs::path& path);

/// A new file that is to take the place of `target`. It is no easier to read than that, even before it has contents.
File create_replacement(const fs::path& path, const fs::path& target);

/// A new file to write and read, which is gone once it is closed, however the program ends.
File create_nameless(const fs::path& path);

/// Takes the place of any file at `target`. One that cannot be replaced, such as a mounted one, gets its contents.
bool rename(const fs::path& path, const fs::path& target);

/// Closes the file at `path` and renames it, so that a power cut leaves either it or the old target, whole.
bool replace(File file, const fs::path& path, const fs::path& target);

/// What a write to a file changes.
struct Stamp {
  Index size, time;
  bool operator==(const Stamp&) const = default;
};
std::optional<Stamp> stamp_of(std::FILE* file);

/// The first bytes of a file as read-only memory, or null.
std::shared_ptr<const void> map(std::FILE* file, std::size_t bytes);

/// Frees the memory behind a part of what `map` gave. It is read again if it is touched.
void release_pages(std::string_view mapped);

/// The file in a folder that is locked for it, and is there only for as long.
inline constexpr const char* lock_name = ".tarn.lock";

/// The system drops a lock with the process, however that ends. A file system that has no locks grants them all.
struct FolderLock {
  bool granted;
  std::shared_ptr<void> held;
};
FolderLock lock_folder(const fs::path& folder);

int process_number();

/// Has the C library take this thread's text for UTF-8, for as long as the result lives.
std::shared_ptr<void> use_utf8_locale();

// Signals and the terminal.

/// The last signal that `catch_stop_signals` caught.
inline std::atomic<int> stop_signal = 0;

/// Has Ctrl-C, SIGTERM and a terminal or pipe that closes only set `stop_signal`, and makes a file size limit an error
/// like a full disk. A second Ctrl-C or SIGTERM ends the program. The result puts the program's own handlers back.
std::function<void()> catch_stop_signals();

/// The columns of the terminal behind stdout or stderr, which then obeys ANSI codes, or nothing if there is none.
/// A terminal that does not know has 0.
std::optional<int> terminal_columns(std::FILE* stream);

}  // namespace tarn::core::os
