// GCC 12 on Windows gives a path's string() in UTF-8, but makes a path from a string byte by byte (its bug 95048), so
// only ASCII names survive the round trip. These take the place of the conversion that it calls, and mend it for tarn
// and its users alike. The linker needs all five, or it would take the library's too.
#include <codecvt>
#include <locale>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 13

namespace {

using Conversion = std::codecvt<wchar_t, char, std::mbstate_t>;

const Conversion& utf8() {
  static const auto* const conversion = new std::codecvt_utf8_utf16<wchar_t>;  // Static destructors may use paths.
  return *conversion;
}

}  // namespace

Conversion::result Conversion::do_in(state_type& state, const char* from, const char* from_end, const char*& from_next,
                                     wchar_t* to, wchar_t* to_end, wchar_t*& to_next) const {
  return utf8().in(state, from, from_end, from_next, to, to_end, to_next);
}

Conversion::result Conversion::do_out(state_type& state, const wchar_t* from, const wchar_t* from_end,
                                      const wchar_t*& from_next, char* to, char* to_end, char*& to_next) const {
  return utf8().out(state, from, from_end, from_next, to, to_end, to_next);
}

int Conversion::do_length(state_type& state, const char* from, const char* end, std::size_t max) const {
  return utf8().length(state, from, end, max);
}

int Conversion::do_encoding() const noexcept { return utf8().encoding(); }

int Conversion::do_max_length() const noexcept { return utf8().max_length(); }

#endif
