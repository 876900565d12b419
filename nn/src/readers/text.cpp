#include "text.hpp"

#include <tarn/core/finally.hpp>
#include <tarn/core/formats.hpp>

#include <fast_float/fast_float.h>
#include <utf8proc.h>
#include <cmath>
#include <span>

#ifdef TARN_HAS_ICONV
#include <iconv.h>
#endif

namespace tarn::data {
namespace {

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

Index line_after(std::string_view start) { return std::count(start.begin(), start.end(), '\n') + 1; }

#ifdef TARN_HAS_ICONV
std::string converted(const std::string& source, std::string bytes, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  check(std::bit_cast<std::intptr_t>(converter) != -1, source, ": `encoding` '", encoding,
        "' is not a name that iconv knows, such as windows-1252 or utf-16");
  const core::Finally close([&] { iconv_close(converter); });
  std::string result(4 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = result.data();
  std::size_t unread = bytes.size();
  std::size_t room = result.size();
  iconv(converter, &in, &unread, &out, &room);
  result.resize(result.size() - room);
  check(unread == 0, source, ": line ", line_after(result), " is not ", encoding, " text; is `encoding` right?");
  return result;
}
#else
std::string converted(const std::string& source, const std::string& /*bytes*/, const std::string& /*encoding*/) {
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
  if (core::is_gzip(file())) file = core::hold(core::gunzip(source, file()));
  if (!encoding.empty()) file = core::hold(converted(source, std::string(file()), encoding));
  const std::string_view bytes = file();
  const std::size_t valid = valid_length(bytes);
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
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '\t' || c == '\n' || c == '\r'; });
  return plain.size() > 1 && plain.starts_with('#') ? plain.substr(1) : plain;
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
