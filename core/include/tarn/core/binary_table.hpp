// The elementwise ops of two tensors x and y, a row each: (name, value, gradient of x, gradient of y), where g is the
// value's gradient. Formulas are as in unary_table.hpp, and may use its rows. A TARN_BINARY_VALUE row has no gradient
// kernels: its op needs none, or it is a step in another's gradient. Rows before div also have loops for integers.
// clang-format off
// NOLINTBEGIN(misc-definitions-in-headers)

TARN_BINARY_VALUE(add, x + y)
TARN_BINARY_VALUE(sub, x - y)
TARN_BINARY(mul, x * y, g * y, g * x)
// A NaN wins. Equal operands share the gradient, of which x gets `a`.
TARN_BINARY(maximum, where((x < y) | (y != y), y, x), unless_beaten(g, x < y, x == y, a), unless_beaten(g, y < x, x == y, 1 - a))
TARN_BINARY(minimum, where((x > y) | (y != y), y, x), unless_beaten(g, x > y, x == y, a), unless_beaten(g, y > x, x == y, 1 - a))
// Where 0 * infinity would come up, the derivative is 0. The base is then taken to be 1, to keep the infinity out of the
// second derivative too.
TARN_BINARY(pow, pow(x, y), g * y * pow(where(y == 0, where(abs(x) > 1e-30, x, 1), x), y - 1), g * power_slope(where((x == 0) & (y >= 0), 1, x), y))
TARN_BINARY(div, x / y, g / y, -g * (x / y / y))

TARN_BINARY(prelu, where(x > 0, x, x * y), where(x > 0, g, g * y), where(x > 0, 0, g * x))
// x * y, but 0 where the weight y is, whatever x. A finite x still counts for the weight's own gradient.
TARN_BINARY(weighted, where(y == 0, 0, x * y), weighted(g, y), g * where(y == 0, where(abs(x) < HUGE_VAL, x, 0), x))
// The gradient g, at the places where x is the extreme y.
TARN_BINARY(if_equal, where(x == y, 1, 0), g * where(x == y, 1, 0), flat(g))
TARN_BINARY(count_unequal, where(x == y, 0, 1), flat(g), flat(g))
TARN_BINARY_VALUE(if_less, where(x < y, 1, 0))
TARN_BINARY_VALUE(if_at_most, where(x <= y, 1, 0))
// In a loss, x is the prediction and y the target.
TARN_BINARY(squared_error, (x - y) * (x - y), 2 * g * (x - y), 2 * g * (y - x))
TARN_BINARY(smooth_l1, where(abs(x - y) < a, (x - y) * (x - y) * (0.5 / a), abs(x - y) - 0.5 * a), g * smooth_l1_slope(x - y, a), g * smooth_l1_slope(y - x, a))
TARN_BINARY_VALUE(count_improbable, where((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1), 0, 1))

TARN_BINARY(exp_of_difference, exp(x - y), g * exp(x - y), -g * exp(x - y))
// A normal number, from uniform ones in (0, 1] and [-1/2, 1/2).
TARN_BINARY_VALUE(box_muller, -sqrt(-2 * log(x)) * cos(y * (2 * std::numbers::pi)))

TARN_BINARY(powered_error, pow(abs(x - y), a), g * abs_power_slope(x - y, a), g * abs_power_slope(y - x, a))
TARN_BINARY(binary_cross_entropy, (y - 1) * at_least(log1p(-x), -100) - y * at_least(log(x), -100), g * (x - y) / at_least((1 - x) * x, 1e-12), g * (at_least(log1p(-x), -100) - at_least(log(x), -100)))
TARN_BINARY(binary_cross_entropy_with_logits, log1p(exp(-abs(x))) + weighted(x, where(x < 0, 0, 1) - y), g * (sigmoid(x) - y), -g * x)
TARN_BINARY(kl_div, weighted(log(y) - x, y), -g * y, g * (log(y) + 1 - x))

// NOLINTEND(misc-definitions-in-headers)
#undef TARN_BINARY
#undef TARN_BINARY_VALUE
