// os.hpp on Windows.
#include <tarn/core/arguments.hpp>
#include <tarn/core/finally.hpp>
#include <tarn/core/os.hpp>

#include <windows.h>

#include <io.h>
#include <malloc.h>
#include <shellapi.h>
#include <algorithm>
#include <bit>
#include <cerrno>
#include <clocale>
#include <forward_list>
#include <span>
#include <thread>

namespace tarn::core::os {
namespace {

HANDLE handle_of(std::FILE* file) { return std::bit_cast<HANDLE>(_get_osfhandle(_fileno(file))); }

int errno_of(DWORD cause) {
  if (cause == ERROR_SHARING_VIOLATION) return EBUSY;
  return std::system_category().default_error_condition(static_cast<int>(cause)).value();
}

// Unlike _wfopen, this also opens a file that another program is just renaming, as a run does with each checkpoint.
File open_file(const fs::path& path, DWORD access, DWORD creation, const char* mode,
               DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file = CreateFileW(path.c_str(), access, share_all, nullptr, creation, flags, nullptr);
  if (file != INVALID_HANDLE_VALUE) return File(_fdopen(_open_osfhandle(std::bit_cast<std::intptr_t>(file), 0), mode));
  const DWORD cause = GetLastError();
  std::error_code ignored;
  errno = fs::is_directory(path, ignored) ? EISDIR : errno_of(cause);  // Windows calls that "Permission denied".
  return nullptr;
}

}  // namespace

void* allocate(std::size_t bytes) { return _aligned_malloc(bytes, alignment); }

void release(void* block) { _aligned_free(block); }

Index memory_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<Index>(status.ullTotalPhys);
}

int core_count() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed != all ? std::popcount(allowed) : static_cast<int>(std::thread::hardware_concurrency());
}

void wait_while(std::atomic<int>& value, int old) {
  while (value == old) WaitOnAddress(&value, &old, sizeof old, INFINITE);
}

void wake_all(std::atomic<int>& value) { WakeByAddressAll(&value); }

void at_thread_exit(std::function<void()> action) {
  using Actions = std::forward_list<Finally<std::function<void()>>>;
  static const DWORD slot = FlsAlloc([](void* actions) { delete static_cast<Actions*>(actions); });
  if (FlsGetValue(slot) == nullptr) FlsSetValue(slot, new Actions);
  static_cast<Actions*>(FlsGetValue(slot))->emplace_front(std::move(action));
}

File open_to_read(const fs::path& path) { return open_file(path, GENERIC_READ, OPEN_EXISTING, "rb"); }

File open_to_write(const fs::path& path) { return open_file(path, GENERIC_WRITE, CREATE_ALWAYS, "wb"); }

fs::path replaceable_target(const fs::path& path) {
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  if (target.native().starts_with(LR"(\\.\)")) return {};  // NUL, CON and pipes.
  const DWORD attributes = GetFileAttributesW(target.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return target;
  constexpr DWORD special = FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY;
  return (attributes & special) != 0 ? fs::path() : fs::weakly_canonical(target, ignored);
}

// A file gets its permissions from its folder.
File create_replacement(const fs::path& path, const fs::path& /*target*/) { return open_to_write(path); }

File create_nameless(const fs::path& path) {
  return open_file(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, "w+b", FILE_FLAG_DELETE_ON_CLOSE);
}

bool rename(const fs::path& path, const fs::path& target) {
  // Neither file may be open, and virus scanners and search indexes open each new one for a moment.
  for (int attempt = 0; attempt < 50; ++attempt) {
    if (MoveFileExW(path.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return true;
    const bool in_use = GetLastError() == ERROR_ACCESS_DENIED || GetLastError() == ERROR_SHARING_VIOLATION;
    if (!in_use) {
      errno = errno_of(GetLastError());
      return false;
    }
    Sleep(50);
  }
  errno = EBUSY;
  return false;
}

bool replace(File file, const fs::path& path, const fs::path& target) {
  if (_commit(_fileno(file.get())) != 0) return false;
  file.reset();
  return os::rename(path, target);
}

std::optional<Stamp> stamp_of(std::FILE* file) {
  LARGE_INTEGER size{};
  FILETIME written{};
  if (GetFileSizeEx(handle_of(file), &size) && GetFileTime(handle_of(file), nullptr, nullptr, &written))
    return Stamp{size.QuadPart, std::bit_cast<Index>(written)};
  errno = errno_of(GetLastError());
  return std::nullopt;
}

std::shared_ptr<const void> map(std::FILE* file, std::size_t bytes) {
  HANDLE mapping = CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* const start = mapping == nullptr ? nullptr : MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, bytes);
  if (start == nullptr) errno = errno_of(GetLastError());
  if (mapping != nullptr) CloseHandle(mapping);  // The view keeps it.
  return start == nullptr ? nullptr : std::shared_ptr<const void>(start, UnmapViewOfFile);
}

// To unlock pages that are not locked takes them out of the working set.
void release_pages(std::string_view mapped) { VirtualUnlock(std::bit_cast<void*>(mapped.data()), mapped.size()); }

int process_number() { return static_cast<int>(GetCurrentProcessId()); }

}  // namespace tarn::core::os

std::vector<std::string> tarn::utf8_arguments(int argc, const char* const* argv) {
  static const UINT earlier_code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(earlier_code_page);
  });
  // The paths of GCC's library are always UTF-8. Those of Microsoft's follow this.
  std::setlocale(LC_CTYPE, ".UTF-8");
  std::vector<std::string> given(argv, argv + argc);
  if (!std::equal(given.begin(), given.end(), __argv, __argv + __argc)) return given;  // The program made them itself.

  int count = 0;
  const std::unique_ptr<wchar_t*, decltype(&LocalFree)> wide(CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
  std::vector<std::string> arguments;
  for (const wchar_t* argument : std::span(wide.get(), static_cast<std::size_t>(count)))
    arguments.push_back(std::filesystem::path(argument).string());
  return arguments;
}
