#include <tarn/core/error.hpp>
#include <tarn/core/file.hpp>

#include <unistd.h>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace tarn::core {
namespace {

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check_system(bool ok, const std::filesystem::path& path, const char* action) {
  if (ok) return;
  const std::string reason = std::generic_category().message(errno);
  fail(path.string(), ": cannot ", action, ": ", reason);
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t most) try {
  const File file(std::fopen(path.c_str(), "rb"));
  check_system(file != nullptr, path, "open");
  std::string bytes;
  std::error_code unknown;  // A pipe has no size, and is read all the same.
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown)
    bytes.reserve(std::min<std::size_t>(size, most));
  std::array<char, 65536> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, std::min(chunk.size(), most - bytes.size()), file.get()))
    bytes.append(chunk.data(), count);
  check_system(std::ferror(file.get()) == 0, path, "read");
  return bytes;
} catch (const std::bad_alloc&) {
  fail(path.string(), ": cannot read: out of memory");
}

void write_file(const std::filesystem::path& path, const std::function<void(const Write&)>& produce) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // A link keeps pointing at the file, and a device or pipe is written to, not replaced.
  const fs::path target =
      fs::is_symlink(path, ignored) && fs::exists(path, ignored) ? fs::canonical(path, ignored) : path;
  const bool replaces = !fs::exists(path, ignored) || fs::is_regular_file(path, ignored);
  static std::atomic<int> serial = 0;
  const fs::path temporary = replaces ? fs::path(text(target.string(), '.', getpid(), '-', serial++, ".tmp")) : path;
  const File file(std::fopen(temporary.c_str(), "wb"));
  check_system(file != nullptr, path, "write");
  try {
    produce([&](std::string_view bytes) {
      check_system(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size(), path, "write");
    });
    check_system(std::fflush(file.get()) == 0, path, "write");
    if (!replaces) return;
    if (fs::exists(target, ignored)) fs::permissions(temporary, fs::status(target, ignored).permissions(), ignored);
    check_system(fsync(fileno(file.get())) == 0 && std::rename(temporary.c_str(), target.c_str()) == 0, path, "write");
  } catch (...) {
    if (replaces) fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace tarn::core
