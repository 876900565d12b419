#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace tarn {

/// What tarn throws on bad input. The message names the op or file, the rule and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Prints the parts one after another into a string, whatever the program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

/// Prints the items of a range with a separator between them.
template <class Range>
std::string joined(const Range& items, const char* separator = ", ") {
  std::string list;
  const char* gap = "";
  for (const auto& item : items) list += text(std::exchange(gap, separator), item);
  return list;
}

/// Throws an Error whose message is the parts.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

/// Throws an Error unless `ok`. The message is only built on failure.
template <class... Parts>
void check(bool ok, const Parts&... parts) {
  // Decaying keeps string literals of each length from getting a copy of `fail`.
  if (!ok) fail<std::decay_t<const Parts>...>(parts...);
}

}  // namespace tarn
