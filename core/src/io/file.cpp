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

constexpr std::size_t most_spooled_in_memory = 4 << 20;

// A file's bytes, or some of them, where the system has mapped it.
struct MappedBytes {
  std::string_view operator()() const {
    // To touch a page that the file no longer has would kill the program.
    check(os::stamp_of(file.get()) == stamp, name, ": the file was written to while it was in use");
    return bytes;
  }

  std::string name;
  std::shared_ptr<std::FILE> file;
  os::Stamp stamp;
  std::shared_ptr<const void> mapping;
  std::string_view bytes;
};

// Nothing, if the file system cannot map files.
std::optional<MappedBytes> map_open_file(const std::string& name, const std::shared_ptr<std::FILE>& file) {
  const std::optional<os::Stamp> stamp = file == nullptr ? std::nullopt : os::stamp_of(file.get());
  check_system(stamp.has_value(), name, "open");
  check(std::in_range<std::ptrdiff_t>(stamp->size), name, ": its ", stamp->size,
        " bytes are too many for a 32-bit program");
  const auto size = static_cast<std::size_t>(stamp->size);
  const std::shared_ptr<const void> mapping = os::map(file.get(), size);
  check(mapping != nullptr || errno != ENOMEM, name, ": cannot read: out of memory");
  if (mapping == nullptr) return std::nullopt;
  return MappedBytes{name, file, *stamp, mapping, {static_cast<const char*>(mapping.get()), size}};
}

fs::path temporary_name() {
  static std::atomic<int> serial = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return text(".tarn-", os::process_number(), '-', now, '-', serial++, ".tmp");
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
  if (std::optional<MappedBytes> mapped = map_open_file(path.string(), os::open_to_read(path))) return *mapped;
  return hold(read_file(path));
}

SharedBytes part_of(const SharedBytes& bytes, std::size_t offset, std::size_t size) {
  const auto* whole = bytes.target<MappedBytes>();
  if (whole == nullptr) return [=] { return bytes().substr(offset, size); };
  MappedBytes part = *whole;
  part.bytes = whole->bytes.substr(offset, size);
  return part;
}

void release_pages(const SharedBytes& bytes, std::string_view part) {
  if (bytes.target<MappedBytes>() != nullptr) os::release_pages(part);
}

SharedBytes spool(std::string_view source, const std::function<void(const Write&)>& produce) {
  std::error_code no_folder;
  const fs::path folder = fs::temp_directory_path(no_folder);
  const std::string place = text(source, ": its temporary file in ", folder.string(), " (which TMPDIR can change)");
  std::string pending;
  std::shared_ptr<std::FILE> file;
  const auto flush = [&] {
    const bool is_written = std::fwrite(pending.data(), 1, pending.size(), file.get()) == pending.size();
    check_system(is_written && std::fflush(file.get()) == 0, place, "write");
    pending.clear();
  };
  produce([&](std::string_view bytes) {
    pending += bytes;
    if (pending.size() <= most_spooled_in_memory) return;
    if (file == nullptr && !no_folder) file = os::create_nameless(folder / temporary_name());
    if (file != nullptr) flush();
  });
  if (file == nullptr) return hold(std::move(pending));
  flush();
  const std::optional<MappedBytes> mapped = map_open_file(std::string(source), file);
  check_system(mapped.has_value(), place, "read");
  return *mapped;
}

Index spool_room() {
  std::error_code unknown;
  const std::uintmax_t free = fs::space(fs::temp_directory_path(unknown), unknown).available;
  return unknown || free == 0 ? os::memory_bytes() : static_cast<Index>(free + most_spooled_in_memory);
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

  const fs::path temporary = target.parent_path() / temporary_name();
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
