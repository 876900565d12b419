#include "archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <array>

#include "../os/os.hpp"
#include "inflate.hpp"

namespace tarn::formats {
namespace {

constexpr Index piece_bytes = 1 << 16;

ArchiveReader::Member member_of(archive_entry* entry) {
#ifdef _WIN32  // There libarchive's narrow names are in a code page.
  const auto utf8 = [](const wchar_t* name) { return name == nullptr ? "" : std::filesystem::path(name).string(); };
  const std::string name = utf8(archive_entry_pathname_w(entry));
  const std::string original = utf8(archive_entry_hardlink_w(entry));
  const std::string target = utf8(archive_entry_symlink_w(entry));
#else
  const auto utf8 = [](const char* name) { return name == nullptr ? "" : name; };
  const std::string name = utf8(archive_entry_pathname(entry));
  const std::string original = utf8(archive_entry_hardlink(entry));
  const std::string target = utf8(archive_entry_symlink(entry));
#endif
  using Member = ArchiveReader::Member;
  if (!original.empty()) return {name, Member::hard_link, original, 0};
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG: return {name, Member::file, "", archive_entry_size(entry)};
    case AE_IFDIR: return {name, Member::folder, "", 0};
    case AE_IFLNK: return {name, Member::symbolic_link, target, 0};
    default: return {name, Member::special, "", 0};
  }
}

}  // namespace

struct ArchiveReader::State {
  // libarchive does not compare a gzip file's checksum, so zlib unpacks that layer for it.
  static la_ssize_t inflate_piece(archive* /*reader*/, void* self, const void** start) {
    State& state = *static_cast<State*>(self);
    try {
      state.inflated = state.gzip->read(piece_bytes);
    } catch (...) {  // It must not pass through C.
      state.gzip_error = std::current_exception();
      return ARCHIVE_FATAL;
    }
    *start = state.inflated.data();
    return static_cast<la_ssize_t>(state.inflated.size());
  }

  void check_whole(bool ok, const std::string& place) const {
    if (gzip_error) std::rethrow_exception(gzip_error);
    if (ok) return;
    const char* error = archive_error_string(reader.get());
    const std::string_view reason = error == nullptr ? "it ends early" : error;
    fail(place, ": the archive is damaged, cut off, or of a kind that cannot be read (",
         reason.substr(0, reason.find('\n')), ")");
  }

  // A tar that is cut off between two members lacks only the zeros that end it.
  void check_end() {
    const bool is_tar = (archive_format(reader.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    check_whole(!is_tar || archive_filter_bytes(reader.get(), 0) > archive_read_header_position(reader.get()), source);
    while (gzip && !gzip->read(piece_bytes).empty()) {  // Its checksum comes last.
    }
  }

  std::string source;
  SharedBytes bytes;
  std::optional<Inflater> gzip;
  std::string inflated;
  std::exception_ptr gzip_error;
  Index declared_size = 0;
  std::array<char, piece_bytes> piece{};
  std::unique_ptr<archive, decltype(&archive_read_free)> reader{archive_read_new(), archive_read_free};
};

ArchiveReader::ArchiveReader(std::string source, SharedBytes bytes) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.source = std::move(source);
  state.bytes = std::move(bytes);
  archive* const reader = state.reader.get();
  check(reader != nullptr, state.source, ": out of memory");
  for (const auto support :
       {archive_read_support_format_zip_seekable, archive_read_support_format_tar, archive_read_support_format_7zip,
        archive_read_support_filter_bzip2, archive_read_support_filter_xz, archive_read_support_filter_zstd})
    support(reader);
#ifdef _WIN32
  archive_read_set_options(reader, "tar:hdrcharset=UTF-8");
#endif
  const std::string_view all = state.bytes();
  if (is_gzip(all)) state.gzip.emplace(state.source, all);
  const int status = state.gzip ? archive_read_open(reader, &state, nullptr, State::inflate_piece, nullptr)
                                : archive_read_open_memory(reader, all.data(), all.size());
  check(status == ARCHIVE_OK || state.gzip_error, state.source,
        ": the archive is damaged or cut off, or else no ZIP, tar or 7z, and must be unpacked first");
  state.check_whole(status == ARCHIVE_OK, state.source);
}

ArchiveReader::~ArchiveReader() = default;

std::optional<ArchiveReader::Member> ArchiveReader::next() {
  State& state = *state_;
  state.bytes();  // It throws if the file has changed.
  // libarchive gives names in the locale's encoding, and drops those that it cannot spell in that.
  const std::shared_ptr<void> locale = os::use_utf8_locale();
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(state.reader.get(), &entry);
  if (status == ARCHIVE_EOF) {
    state.check_end();
    return std::nullopt;
  }
  state.check_whole(status == ARCHIVE_OK || status == ARCHIVE_WARN, state.source);
  Member member = member_of(entry);
  state.check_whole(!member.name.empty() && member.size >= 0, state.source);
  state.declared_size = member.size;
  return member;
}

void ArchiveReader::unpack(const std::string& place, const core::Write& write) {
  State& state = *state_;
  Index filled = 0;
  while (const la_ssize_t count = archive_read_data(state.reader.get(), state.piece.data(), state.piece.size())) {
    state.check_whole(count > 0, place);
    filled += count;
    check(filled <= state.declared_size, place, ": the compressed data expands past its declared size of ",
          state.declared_size, " bytes");
    write({state.piece.data(), static_cast<std::size_t>(count)});
  }
  state.check_whole(filled == state.declared_size, place);
}

}  // namespace tarn::formats
