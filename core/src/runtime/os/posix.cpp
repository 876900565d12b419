// os.hpp on Linux and macOS.
#include <tarn/core/arguments.hpp>
#include <tarn/core/finally.hpp>
#include <tarn/core/os.hpp>

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <forward_list>
#include <thread>

#include "control_groups.hpp"

namespace tarn::core::os {
namespace {

bool may_write(const fs::path& place) { return faccessat(AT_FDCWD, place.c_str(), W_OK, AT_EACCESS) == 0; }

File open_folder(const fs::path& folder) { return File(std::fopen(folder.c_str(), "re")); }

bool sync(std::FILE* file) {
#ifdef F_FULLFSYNC  // The fsync of macOS leaves the bytes in the drive's cache.
  if (fcntl(fileno(file), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(fileno(file)) == 0;
}

// Copies bytes [start, end) of one file to the same place in another, and onto the disk.
bool copy_range(std::FILE* from, std::FILE* to, off_t start, off_t end) {
  std::array<char, 65536> piece{};
  while (start < end) {
    const auto wanted = static_cast<std::size_t>(std::min<off_t>(end - start, piece.size()));
    const ssize_t read = pread(fileno(from), piece.data(), wanted, start);
    const ssize_t written = read > 0 ? pwrite(fileno(to), piece.data(), static_cast<std::size_t>(read), start) : 0;
    if (written <= 0) return false;
    start += written;
  }
  return sync(to);
}

// What goes beyond the old end is written first, so that a full disk leaves the old contents whole.
bool overwrite(const fs::path& path, const fs::path& target) {
  const File from = open_to_read(path);
  const File to(std::fopen(target.c_str(), "r+e"));
  if (from == nullptr || to == nullptr) return false;
  const std::optional<Stamp> fresh = stamp_of(from.get());
  const std::optional<Stamp> old = stamp_of(to.get());
  if (!fresh || !old) return false;
  const bool is_copied = copy_range(from.get(), to.get(), old->size, fresh->size) &&
                         copy_range(from.get(), to.get(), 0, std::min(old->size, fresh->size));
  return ftruncate(fileno(to.get()), is_copied ? fresh->size : old->size) == 0 && is_copied && sync(to.get());
}

}  // namespace

void* allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const bool large = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, large ? huge_page : alignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (large) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void release(void* block) { std::free(block); }

Index memory_bytes() {
  const Index installed = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(installed, memory_limit("/"));
}

int core_count() {
  Index cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::min(cores, cpu_quota("/")));
}

void wait_while(std::atomic<int>& value, int old) { value.wait(old); }

void wake_all(std::atomic<int>& value) { value.notify_all(); }

void at_thread_exit(std::function<void()> action) {
  thread_local std::forward_list<Finally<std::function<void()>>> actions;
  actions.emplace_front(std::move(action));
}

File open_to_read(const fs::path& path) { return File(std::fopen(path.c_str(), "rb")); }

File open_to_write(const fs::path& path) { return File(std::fopen(path.c_str(), "wb")); }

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
  const bool writable = !fs::exists(target, ignored) || (fs::is_regular_file(target, ignored) && may_write(target));
  return writable && may_write(target.parent_path()) ? target : fs::path();
}

File create_replacement(const fs::path& path, const fs::path& target) {
  struct stat old {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (descriptor < 0) return nullptr;
  if (replaces) {
    // Only root may give a file away, and not every file system has permissions.
    [[maybe_unused]] const int owned = fchown(descriptor, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
    fchmod(descriptor, old.st_mode & 0777U);
  }
  return File(fdopen(descriptor, "wb"));
}

File create_nameless(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return File(fdopen(descriptor, "w+b"));
}

bool rename(const fs::path& path, const fs::path& target) {
  if (std::rename(path.c_str(), target.c_str()) == 0) return true;
  // A mount point keeps its name, and so does another user's file in a folder like /tmp.
  const bool keeps_its_name = errno == EBUSY || errno == EXDEV || errno == EPERM;
  return keeps_its_name && overwrite(path, target) && unlink(path.c_str()) == 0;
}

bool replace(File file, const fs::path& path, const fs::path& target) {
  if (!sync(file.get()) || !os::rename(path, target)) return false;
  // A new name lasts through a power cut only once its folder is on the disk.
  if (const File folder = open_folder(target.parent_path())) sync(folder.get());
  return true;
}

std::optional<Stamp> stamp_of(std::FILE* file) {
  struct stat status {};
  if (fstat(fileno(file), &status) != 0) return std::nullopt;
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  const auto nanoseconds = static_cast<std::uint64_t>(written.tv_sec) * 1'000'000'000U;
  return Stamp{status.st_size, static_cast<Index>(nanoseconds + static_cast<std::uint64_t>(written.tv_nsec))};
}

std::shared_ptr<const void> map(std::FILE* file, std::size_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  if (start == MAP_FAILED) return nullptr;
  return std::shared_ptr<void>(start, [bytes](void* at) { munmap(at, bytes); });
}

void release_pages(std::string_view mapped) {
  const auto start = std::bit_cast<std::uintptr_t>(mapped.data());
  const std::uintptr_t into_page = start % static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  madvise(std::bit_cast<void*>(start - into_page), mapped.size() + into_page, MADV_DONTNEED);
}

int process_number() { return getpid(); }

}  // namespace tarn::core::os

std::vector<std::string> tarn::utf8_arguments(int argc, const char* const* argv) { return {argv, argv + argc}; }
