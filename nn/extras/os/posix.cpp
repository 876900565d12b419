// os.hpp on Linux and macOS.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>

#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "os.hpp"

namespace tarn::os {
namespace {

bool is_at(const fs::path& path, int descriptor) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 && named.st_ino == opened.st_ino;
}

void note_signal(int signal) {
  stop_signal = signal;
  if (signal == SIGINT || signal == SIGTERM) std::signal(signal, SIG_DFL);
}

}  // namespace

// NFS shows other machines only the lock of a regular file that is open for writing.
FolderLock lock_folder(const fs::path& folder) {
  const fs::path path = folder / lock_name;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0) return {true, nullptr};  // Nor can a run be written there.
    fchmod(file, 0666);                    // Another user has to open it to learn of the lock.
    const bool is_taken = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    // The last holder may have removed the file since it was opened.
    if (!is_taken && is_at(path, file)) {
      const auto unlock = [file, whole_path = fs::absolute(path)](void* /*nothing*/) {
        if (is_at(whole_path, file)) unlink(whole_path.c_str());
        close(file);
      };
      return {true, std::shared_ptr<void>(nullptr, unlock)};
    }
    close(file);
    if (is_taken) break;
  }
  return {false, nullptr};
}

std::shared_ptr<void> use_utf8_locale() {
#ifdef __APPLE__
  constexpr const char* name = "UTF-8";
#else
  constexpr const char* name = "C.UTF-8";
#endif
  static locale_t utf8 = newlocale(LC_CTYPE_MASK, name, nullptr);
  return {uselocale(utf8), [](locale_t earlier) { uselocale(earlier); }};
}

std::function<void()> catch_stop_signals() {
  static constexpr std::array watched{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU, SIGXFSZ};
  std::array<struct sigaction, watched.size()> earlier{};
  for (std::size_t i = 0; i < watched.size(); ++i) {
    const int signal = watched[i];
    sigaction(signal, nullptr, &earlier[i]);
    // nohup asks for that. A shell has its background jobs ignore SIGINT, but `kill -INT` should still stop them.
    const bool stays_ignored = earlier[i].sa_handler == SIG_IGN && signal != SIGINT && signal != SIGTERM;
    std::signal(signal, stays_ignored || signal == SIGXFSZ ? SIG_IGN : note_signal);
  }
  return [earlier] {
    for (std::size_t i = 0; i < watched.size(); ++i) sigaction(watched[i], &earlier[i], nullptr);
  };
}

std::optional<int> terminal_columns(std::FILE* stream) {
  if (isatty(fileno(stream)) == 0) return std::nullopt;
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace tarn::os
