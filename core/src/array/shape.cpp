#include <tarn/core/compiler.hpp>
#include <tarn/core/error.hpp>
#include <tarn/core/shape.hpp>

namespace tarn {

Shape::Shape(std::initializer_list<Index> values) : Shape(values.begin(), values.end()) {}

Shape::Shape(const std::vector<Index>& values) : Shape(values.data(), values.data() + values.size()) {}

Shape Shape::filled(int count, Index value) {
  Shape result;
  for (int i = 0; i < count; ++i) result.push_back(value);
  return result;
}

Shape Shape::sub(int first, int last) const {
  check(first >= 0 && first <= last && last <= size_, "Shape::sub: entries ", first, " up to ", last, " are not in ",
        *this);
  return {begin() + first, begin() + last};
}

Shape Shape::with(int i, Index value) const {
  check(i >= 0 && i <= size_, "Shape::with: the position must be from 0 to ", size_, " for ", *this, ", got ", i);
  Shape result = *this;
  result.push_back(value);
  std::rotate(result.begin() + i, result.end() - 1, result.end());
  return result;
}

Shape Shape::without(int i) const {
  check(i >= -size_ && i < size_, "Shape::without: there is no entry ", i, " in ", *this);
  if (i < 0) i += size_;
  Shape result = *this;
  std::rotate(result.begin() + i, result.begin() + i + 1, result.end());
  --result.size_;
  return result;
}

Index Shape::numel(std::string_view op) const {
  // Zeros are left out of the product, since the strides of an empty array must not overflow either.
  Index product = 1;
  bool has_zero = false;
  for (const Index size : *this) {
    check(size >= 0, op, ": sizes must not be negative, got ", *this);
    has_zero |= size == 0;
    check(!TARN_MUL_OVERFLOWS(product, std::max<Index>(size, 1), &product), op, ": the product of sizes ", *this,
          " overflows 64 bits");
  }
  return has_zero ? 0 : product;
}

void Shape::refuse_entry(Index i) const { fail("shape: there is no entry ", i, " in ", *this); }

void Shape::refuse_more() const { fail("shape: the rank is limited to ", max_rank, ", got more axes after ", *this); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << "(" + joined(shape) + ")"; }

int core::wrap_axis(std::string_view op, Index axis, const Shape& shape) {
  check(axis >= -shape.size() && axis < shape.size(), op, ": axis ", axis, " is out of range for shape ", shape);
  return static_cast<int>(axis < 0 ? axis + shape.size() : axis);
}

Shape core::broadcast(std::string_view op, const Shape& a, const Shape& b) {
  Shape result = a.size() > b.size() ? a : b;
  for (int i = 1; i <= std::min(a.size(), b.size()); ++i) {
    check(a[-i] == b[-i] || a[-i] == 1 || b[-i] == 1, op, ": shapes ", a, " and ", b,
          " do not broadcast; counted from the last axis, sizes must be equal or 1");
    result[-i] = a[-i] == 1 ? b[-i] : a[-i];
  }
  return result;
}

}  // namespace tarn
