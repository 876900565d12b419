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

namespace detail {

/// A borrowed value, and how to print it. Streams are slow to compile, so only the library makes one.
struct Printable {
  template <class T>
  static void print_as(std::ostream& out, const void* value) {
    out << *static_cast<const T*>(value);
  }

  const void* value;
  void (*print)(std::ostream& out, const void* value);
};

std::string print_all(std::initializer_list<Printable> parts);
[[noreturn]] void throw_error(std::initializer_list<Printable> parts);

// These take their parts decayed, so that string literals of all lengths are one type.
template <class... Parts>
std::string decayed_text(const Parts&... parts) {
  return print_all({{&parts, Printable::print_as<Parts>}...});
}
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void decayed_fail(const Parts&... parts) {
  throw_error({{&parts, Printable::print_as<Parts>}...});
}
template <class T>
using Decayed = std::conditional_t<std::is_array_v<T> || std::is_function_v<T>, std::decay_t<const T>, T>;

}  // namespace detail

/// Prints the parts one after another into a string, whatever the program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::decayed_text<detail::Decayed<Parts>...>(parts...);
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
[[noreturn]] void fail(const Parts&... parts) {
  detail::decayed_fail<detail::Decayed<Parts>...>(parts...);
}

/// Throws an Error unless `ok`. The message is only built on failure.
template <class... Parts>
void check(bool ok, const Parts&... parts) {
  if (!ok) detail::decayed_fail<detail::Decayed<Parts>...>(parts...);
}

}  // namespace tarn
