#include <tarn/core/error.hpp>
#include <tarn/core/sizes.hpp>

#include <utility>

namespace tarn {

std::ostream& operator<<(std::ostream& out, const Size& size) {
  const char* separator = "";
  for (const Index value : size.values) out << std::exchange(separator, "x") << (value == keep ? "keep" : text(value));
  return out;
}

std::ostream& operator<<(std::ostream& out, const Padding& padding) {
  if (padding.automatic) return out << (padding.same_rule == same ? "same" : "same_lower");
  if (padding.before.values == padding.after.values) return out << padding.before;
  return out << padding.before << " before and " << padding.after << " after";
}

}  // namespace tarn
