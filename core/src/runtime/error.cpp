#include <tarn/core/error.hpp>

namespace tarn::detail {

std::string print_all(std::initializer_list<Printable> parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const Printable& part : parts) part.print(out, part.value);
  return out.str();
}

void throw_error(std::initializer_list<Printable> parts) { throw Error(print_all(parts)); }

}  // namespace tarn::detail
