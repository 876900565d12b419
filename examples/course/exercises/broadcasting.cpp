// Step 2: arithmetic that broadcasts. Read "Broadcasting" in chapter 1.
#include <algorithm>
#include <stdexcept>

#include "pond/pond.hpp"

namespace pond {

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  // Line the shapes up at their last axes. Two sizes fit if they are equal, or if one is 1 or missing.
  todo("broadcast_shapes");
}

Array expand(const Array& x, const Shape& shape) {
  // Nothing is copied. An axis that is new, or that had size 1, gets the stride that stays in one place.
  todo("expand");
}

Array sum_to(const Array& x, const Shape& shape) {
  // This needs no loop. What happens if you add into an expanded view of some zeros?
  todo("sum_to");
}

Array map(const Array& x, float (*function)(float)) {
  // Once an array is contiguous, one loop over `data` visits all of it.
  todo("map");
}

namespace {

// `operation` is a function of two floats.
template <class Operation>
Array combine(const Array& a, const Array& b, Operation operation) {
  // Expand both to their common shape, and then go on as in `map`.
  todo("combine");
}

}  // namespace

Array operator+(const Array& a, const Array& b) { return combine(a, b, std::plus<float>()); }
Array operator-(const Array& a, const Array& b) { return combine(a, b, std::minus<float>()); }
Array operator*(const Array& a, const Array& b) { return combine(a, b, std::multiplies<float>()); }
Array operator/(const Array& a, const Array& b) { return combine(a, b, std::divides<float>()); }

Array plain_matmul(const Array& a, const Array& b) {
  // c[i][j] is the sum over k of a[i][k] * b[k][j]. Write the three loops. Work out the addresses from the strides
  // yourself: `at` builds a vector for each position, which would take most of the time.
  todo("plain_matmul");
}

}  // namespace pond
