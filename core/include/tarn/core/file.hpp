#pragma once

#include <tarn/core/shape.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tarn::core {

/// All bytes of a file, or the first `most`. Throws with the path and the system's reason.
std::string read_file(const std::filesystem::path& path, std::size_t most = std::string::npos);

/// Gives some bytes, and keeps them alive.
using SharedBytes = std::function<std::string_view()>;

/// Takes the string over.
SharedBytes hold(std::string bytes);

/// A file's bytes, which the system reads as they are touched, so they may be more than fit in memory. Asking for them
/// throws once the file has been written to. What cannot be mapped, such as a pipe, is read whole.
SharedBytes map_file(const std::filesystem::path& path);

/// So many of the bytes from `offset` on.
SharedBytes part_of(const SharedBytes& bytes, std::size_t offset, std::size_t size);

/// If the bytes are a file's, hands the memory of this part of them back to the system, which can read it again.
void release_pages(const SharedBytes& bytes, std::string_view part);

/// Takes the next bytes of a file.
using Write = std::function<void(std::string_view)>;

/// Keeps what `produce` writes. Beyond 4 MB that is in a temporary file with no name, which takes no memory and cannot
/// outlast the program, unless no such file can be made. Errors name `source`.
SharedBytes spool(std::string_view source, const std::function<void(const Write&)>& produce);

/// The most bytes that `spool` has room for.
Index spool_room();

/// Replaces a file with what `produce` writes. The bytes go to a temporary file, which is synced and renamed, so a
/// crash or a full disk leaves the old file whole. Links, devices, mounts and permissions count as in an ordinary
/// write.
void write_file(const std::filesystem::path& path, const std::function<void(const Write&)>& produce);

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_file(path, [&](const Write& write) { write(bytes); });
}

/// Puts a file in the place of another.
void rename_file(const std::filesystem::path& path, const std::filesystem::path& target);

}  // namespace tarn::core
