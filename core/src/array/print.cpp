#include <tarn/core/xtensor.hpp>

#if __has_include(<xtensor/io/xio.hpp>)
#include <xtensor/io/xio.hpp>
#else
#include <xtensor/xio.hpp>
#endif

namespace tarn {
namespace {

template <class T>
std::string format(const Array& array) {
  const Array values = array.to(dtype_of<T>).contiguous();
  const std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  const auto count = static_cast<std::size_t>(array.numel());
  return text(xt::print_options::precision(4), xt::adapt(values.data<T>(), count, xt::no_ownership(), shape));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  if (!array.defined()) return out << "undefined";
  if (array.numel() == 0) return out << "[]";
  std::string body = array.dtype() == boolean     ? format<bool>(array)
                     : is_floating(array.dtype()) ? format<double>(array)
                                                  : format<Index>(array);
  std::replace(body.begin(), body.end(), '{', '[');
  std::replace(body.begin(), body.end(), '}', ']');
  body.erase(body.find_last_not_of(' ') + 1);  // xtensor pads even a single number.
  return out << body.substr(body.find_first_not_of(' '));
}

}  // namespace tarn
