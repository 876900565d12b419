#include <tarn/core/error.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/os.hpp>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>

namespace tarn::core {
namespace {

namespace fs = std::filesystem;

void check_system(bool ok, const std::filesystem::path& path, const char* action) {
  if (ok) return;
  const std::string reason =
      errno == EBUSY ? "it is open in this or another program" : std::generic_category().message(errno);
  fail(path.string(), ": cannot ", action, ": ", reason);
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t most) try {
  const os::File file = os::open_to_read(path);
  check_system(file != nullptr, path, "open");
  std::string bytes;
  std::error_code unknown;  // A pipe has no size, and is read all the same.
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown)
    bytes.reserve(static_cast<std::size_t>(std::min<std::uintmax_t>({size, most, bytes.max_size()})));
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
  const std::shared_ptr<std::FILE> file = os::open_to_read(path);
  const std::optional<os::Stamp> first = file == nullptr ? std::nullopt : os::stamp_of(file.get());
  check_system(first.has_value(), path, "open");
  check(std::in_range<std::ptrdiff_t>(first->size), path.string(), ": its ", first->size,
        " bytes are too many for a 32-bit program");
  const auto size = static_cast<std::size_t>(first->size);
  const std::shared_ptr<const void> mapping = os::map(file.get(), size);
  check(mapping != nullptr || errno != ENOMEM, path.string(), ": cannot read: out of memory");
  if (mapping == nullptr) return hold(read_file(path));
  return [file, mapping, first, size, name = path.string()] {
    // To touch a page that the file no longer has would kill the program.
    check(os::stamp_of(file.get()) == first, name, ": the file was written to while it was in use");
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
  const fs::path target = os::replaceable_target(path);
  if (target.empty()) {  // An ordinary write, which also gives the ordinary error.
    const os::File file = os::open_to_write(path);
    check_system(file != nullptr, path, "write");
    return fill(file.get());
  }

  static std::atomic<int> serial = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const fs::path temporary =
      target.parent_path() / text(".tarn-", os::process_number(), '-', now, '-', serial++, ".tmp");
  try {
    os::File file = os::create_replacement(temporary, target);
    check_system(file != nullptr, path, "write");
    fill(file.get());
    check_system(os::replace(std::move(file), temporary, target), path, "write");
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

void rename_file(const fs::path& path, const fs::path& target) {
  check_system(os::rename(path, target), target, "write");
}

}  // namespace tarn::core
