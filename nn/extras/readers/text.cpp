#include "text.hpp"

#include <tarn/core/finally.hpp>

#include <fast_float/fast_float.h>
#include <utf8proc.h>
#include <cmath>
#include <iomanip>
#include <span>

#ifdef TARN_HAS_ICONV
#include <iconv.h>
#endif

#include "../formats/formats.hpp"

namespace tarn::data {
namespace {

constexpr std::string_view minus_sign = "\xE2\x88\x92";  // U+2212.

const utf8proc_uint8_t* as_bytes(const char* characters) {
  return static_cast<const utf8proc_uint8_t*>(static_cast<const void*>(characters));
}

// How many bytes at the start are UTF-8 text.
std::size_t valid_length(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(as_bytes(bytes.data() + at), std::ssize(bytes.substr(at)), &code);
    if (length < 0 || code == 0) break;
    at += static_cast<std::size_t>(length);
  }
  return at;
}

constexpr std::size_t piece_bytes = 1 << 20;

// Offers `take` a piece at a time, so that a large file is never in memory. It says how many of those bytes it took.
// Returns how many it had taken when it took no more.
template <class Take>
std::size_t take_pieces(const core::SharedBytes& file, Take take) {
  const std::string_view bytes = file();
  std::size_t at = 0;
  while (const std::size_t taken = take(bytes.substr(at, piece_bytes))) {
    core::release_pages(file, bytes.substr(at, taken));
    at += taken;
  }
  return at;
}

Index line_after(std::string_view start) { return std::count(start.begin(), start.end(), '\n') + 1; }

#ifdef TARN_HAS_ICONV
core::SharedBytes converted(const std::string& source, const core::SharedBytes& file, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  check(std::bit_cast<std::intptr_t>(converter) != -1, source, ": `encoding` '", encoding,
        "' is not a name that iconv knows, such as windows-1252 or utf-16");
  const core::Finally close([&] { iconv_close(converter); });
  return core::spool(source, [&](const core::Write& write) {
    Index line = 1;
    std::string result(4 * piece_bytes, '\0');
    const std::size_t length = take_pieces(file, [&](std::string_view piece) {
      std::string bytes(piece);
      char* in = bytes.data();
      char* out = result.data();
      std::size_t unread = bytes.size();
      std::size_t room = result.size();
      iconv(converter, &in, &unread, &out, &room);
      line += std::count(result.data(), out, '\n');
      write({result.data(), result.size() - room});
      return bytes.size() - unread;
    });
    check(length == file().size(), source, ": line ", line, " is not ", encoding, " text; is `encoding` right?");
  });
}
#else
core::SharedBytes converted(const std::string& source, const core::SharedBytes& /*file*/,
                            const std::string& /*encoding*/) {
  fail(source, ": `encoding` needs iconv, and tarn was built without it; save the table as UTF-8");
}
#endif

std::string mapped(const std::string& name, unsigned steps) {
  utf8proc_uint8_t* result = nullptr;
  const auto length = utf8proc_map(as_bytes(name.data()), std::ssize(name), &result,
                                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | steps));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(result, std::free);
  return length < 0 ? name : std::string(result, result + length);
}

}  // namespace

core::SharedBytes read_text(const std::string& source, core::SharedBytes file, const std::string& encoding) {
  if (formats::is_gzip(file())) file = formats::gunzip(source, file());
  if (!encoding.empty()) file = converted(source, file, encoding);
  const std::string_view bytes = file();
  const std::size_t valid = take_pieces(file, valid_length);
  if (valid < bytes.size()) {
    fail(source, ": line ", line_after(bytes.substr(0, valid)), " is not ", encoding.empty() ? "UTF-8" : encoding,
         " text; save the table as UTF-8, or name its encoding with `encoding`, such as windows-1252 or utf-16");
  }
  return file;
}

bool is_utf8(std::string_view bytes) { return valid_length(bytes) == bytes.size(); }

void append_utf8(std::string& to, std::int32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  to.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code_point, bytes.data()));
}

std::string composed(const std::string& name) { return mapped(name, 0); }

std::string folded(const std::string& name) {
  std::string plain = mapped(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  for (std::size_t at = 0; (at = plain.find(minus_sign, at)) != std::string::npos;)
    plain.replace(at, minus_sign.size(), "-");
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '\t' || c == '\n' || c == '\r'; });
  return plain.size() > 1 && plain.starts_with('#') ? plain.substr(1) : plain;
}

std::string stray_character(std::string_view cell) {
  while (!cell.empty()) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(as_bytes(cell.data()), std::ssize(cell), &code);
    if (length < 0) break;
    const utf8proc_category_t category = utf8proc_category(code);
    const char* kind = cell.starts_with(minus_sign)       ? "a minus sign that is not the plain -"
                       : category == UTF8PROC_CATEGORY_PD ? "a dash that is not the plain -"
                       : category == UTF8PROC_CATEGORY_ZS ? "a space that is not the plain one"
                       : category == UTF8PROC_CATEGORY_CF ? "which is invisible"
                       : category == UTF8PROC_CATEGORY_ND ? "a digit that is not one of 0 to 9"
                       : category > UTF8PROC_CATEGORY_ME  ? "which is not in ASCII"
                                                          : nullptr;  // Letters and accents are seen for what they are.
    if (code > 127 && kind != nullptr)
      return text(" (there is U+", std::hex, std::uppercase, std::setfill('0'), std::setw(4), code, ", ", kind, ")");
    cell.remove_prefix(static_cast<std::size_t>(length));
  }
  return "";
}

std::string lower_case(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string first_few(const Strings& names) {
  return names.size() <= 12 ? joined(names) : joined(std::span(names).first(12)) + ", ...";
}

std::string counted(std::size_t count, const char* noun) { return text(count, ' ', noun, count == 1 ? "" : "s"); }

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  // The libc++ of macOS has no std::from_chars for doubles.
  const auto [end, error] = fast_float::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool whole_cell = error == std::errc() && end == cell.data() + cell.size();
  return whole_cell && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

bool is_whole_number(const std::string& label) {
  return label.size() < 16 && label.find_first_not_of("-0123456789") == std::string::npos && parse_number(label);
}

}  // namespace tarn::data
