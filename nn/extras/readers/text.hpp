// Text as data files have it.
#pragma once

#include <tarn/core/file.hpp>

#include <optional>
#include <vector>

namespace tarn::data {

using Strings = std::vector<std::string>;

/// A file's text in UTF-8, unpacked if it is gzip. Throws, naming the line, unless it is in that `encoding`.
core::SharedBytes read_text(const std::string& source, core::SharedBytes file, const std::string& encoding);

bool is_utf8(std::string_view bytes);
void append_utf8(std::string& to, std::int32_t code_point);
/// In Unicode's composed form, NFC. Bytes that are not UTF-8 stay as they are.
std::string composed(const std::string& name);
/// What is left of a name without its case, spaces, underscores, leading `#` and Unicode form.
std::string folded(const std::string& name);
/// The same, but `a` and `A` stay apart, as they may be two grades.
inline std::string word_key(const std::string& word) { return word.size() == 1 ? word : folded(word); }
/// For a message: the first character that could be mistaken for one of ASCII or be overlooked, if there is any.
std::string stray_character(std::string_view cell);
/// Of ASCII letters only.
std::string lower_case(std::string name);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);
/// A list for a message, cut short.
std::string first_few(const Strings& names);
/// As in "1 file" and "3 files".
std::string counted(std::size_t count, const char* noun);
/// A decimal number in the C locale that takes up all of `cell`.
std::optional<double> parse_number(std::string_view cell);
bool is_whole_number(const std::string& label);

}  // namespace tarn::data
