// os.hpp on Windows.
#include <windows.h>

#include <io.h>
#include <bit>
#include <csignal>

#include "os.hpp"

namespace tarn::os {
namespace {

// The C runtime puts the default handler back by itself.
void note_signal(int signal) { stop_signal = signal; }

// This runs on a thread of its own, and the program ends when it returns, or after five seconds.
BOOL WINAPI note_closed_console(DWORD event) {
  if (event != CTRL_CLOSE_EVENT) return FALSE;
  stop_signal = SIGTERM;
  Sleep(INFINITE);
  return TRUE;
}

}  // namespace

// A folder cannot be locked, but a file in it can be kept from all others.
FolderLock lock_folder(const fs::path& folder) {
  HANDLE file = CreateFileW((folder / lock_name).c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                            FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  if (file == INVALID_HANDLE_VALUE) return {GetLastError() != ERROR_SHARING_VIOLATION, nullptr};
  return {true, std::shared_ptr<void>(file, CloseHandle)};
}

// Names come as wide text here, whatever the locale.
std::shared_ptr<void> use_utf8_locale() { return nullptr; }

std::function<void()> catch_stop_signals() {
  const auto on_interrupt = std::signal(SIGINT, note_signal);
  const auto on_terminate = std::signal(SIGTERM, note_signal);
  SetConsoleCtrlHandler(note_closed_console, TRUE);
  return [on_interrupt, on_terminate] {
    SetConsoleCtrlHandler(note_closed_console, FALSE);
    std::signal(SIGINT, on_interrupt);
    std::signal(SIGTERM, on_terminate);
  };
}

std::optional<int> terminal_columns(std::FILE* stream) {
  auto* const console = std::bit_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  if (!GetConsoleMode(console, &mode) || !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING))
    return std::nullopt;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  return GetConsoleScreenBufferInfo(console, &screen) ? screen.srWindow.Right - screen.srWindow.Left + 1 : 0;
}

}  // namespace tarn::os
