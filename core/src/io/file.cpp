#include <tarn/core/error.hpp>
#include <tarn/core/file.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>

namespace tarn::core {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check_system(bool ok, const std::filesystem::path& path, const char* action) {
  if (ok) return;
  const std::string reason = std::generic_category().message(errno);
  fail(path.string(), ": cannot ", action, ": ", reason);
}

// The file that `path` leads to through any links, which need not exist yet. Empty if no new file can take its place: a
// device, a pipe, an open file such as /dev/stdout, or one that we may not write or rename.
fs::path replaceable_target(const fs::path& path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  for (int links = 0;; ++links) {
    const fs::path folder = fs::canonical(target.parent_path(), ignored);
    if (folder.empty() || folder.string().starts_with("/proc/") || folder == "/dev/fd" || links > most_links) return {};
    if (!fs::is_symlink(target, ignored)) break;
    target = folder / fs::read_symlink(target, ignored);
  }
  const auto may_write = [](const fs::path& place) {
    return faccessat(AT_FDCWD, place.c_str(), W_OK, AT_EACCESS) == 0;
  };
  const bool writable = !fs::exists(target, ignored) || (fs::is_regular_file(target, ignored) && may_write(target));
  return writable && may_write(target.parent_path()) ? target : fs::path();
}

// A new file, which has the owner and permissions of `model`, if that exists, before it has any contents.
File create_like(const fs::path& path, const fs::path& model) {
  struct stat old {};
  const bool replaces = stat(model.c_str(), &old) == 0;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (descriptor < 0) return nullptr;
  if (replaces) {
    // Only root may give a file away, and not every file system has permissions.
    [[maybe_unused]] const int owned = fchown(descriptor, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
    fchmod(descriptor, old.st_mode & 0777U);
  }
  return File(fdopen(descriptor, "wb"));
}

// A new name lasts through a power cut only once its folder is on the disk.
void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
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

SharedBytes hold(std::string bytes) {
  return [kept = std::make_shared<const std::string>(std::move(bytes))] { return std::string_view(*kept); };
}

SharedBytes map_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::file_size(path, ignored) == 0) return hold(read_file(path));
  const std::shared_ptr<std::FILE> file = File(std::fopen(path.c_str(), "rb"));
  struct stat first {};
  check_system(file != nullptr && fstat(fileno(file.get()), &first) == 0, path, "open");
  const auto size = static_cast<std::size_t>(first.st_size);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  check(start != MAP_FAILED || errno != ENOMEM, path.string(), ": cannot read: out of memory");
  if (start == MAP_FAILED) return hold(read_file(path));
  const std::shared_ptr<void> mapping(start, [size](void* at) { munmap(at, size); });
  return [file, mapping, first, size, name = path.string()] {
    // To touch a page that the file no longer has would kill the program.
    struct stat now {};
    check(fstat(fileno(file.get()), &now) == 0 && now.st_size == first.st_size && now.st_mtime == first.st_mtime, name,
          ": the file was written to while it was in use");
    return std::string_view(static_cast<const char*>(mapping.get()), size);
  };
}

void write_file(const fs::path& path, const std::function<void(const Write&)>& produce) {
  const auto fill = [&](std::FILE* file) {
    produce([&](std::string_view bytes) {
      check_system(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size(), path, "write");
    });
    check_system(std::fflush(file) == 0, path, "write");
  };
  const fs::path target = replaceable_target(path);
  if (target.empty()) {  // An ordinary write, which also gives the ordinary error.
    const File file(std::fopen(path.c_str(), "wb"));
    check_system(file != nullptr, path, "write");
    return fill(file.get());
  }

  static std::atomic<int> serial = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const fs::path temporary = target.parent_path() / text(".tarn-", getpid(), '-', now, '-', serial++, ".tmp");
  try {
    const File file = create_like(temporary, target);
    check_system(file != nullptr, path, "write");
    fill(file.get());
    check_system(fsync(fileno(file.get())) == 0 && std::rename(temporary.c_str(), target.c_str()) == 0, path, "write");
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  sync_folder(target.parent_path());
}

}  // namespace tarn::core
