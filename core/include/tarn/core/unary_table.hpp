// The elementwise ops of one tensor, a row each: (name, value, what the gradient is written in, gradient).
//
// x is the input, y the output and g the gradient of y. A row gives the function tarn::name, the SIMD kernels for both
// passes at every level, and the second derivative, for which the gradient is worked out on tensors. Formulas may use
// numbers, + - * /, comparisons joined by & and |, `where`, `pow`, the rows above and the steps of formula_steps.hpp. A
// value may also call xsimd, as `math::`, on `x.lanes`.
//
// The file is included once for each of those uses. A TARN_UNARY_INNER row has no function of its name, but one written
// by hand, which may give it the numbers `a` and `b`. Rows before sqrt keep integers, and the others make them float32.
// clang-format off
// NOLINTBEGIN(misc-definitions-in-headers)

TARN_UNARY_INNER(neg, -x, nothing, -g)
/// The absolute value. Its gradient at 0 is 0.
TARN_UNARY(abs, math::abs(x.lanes), x, g * where(x > 0, 1, where(x < 0, -1, 0)))
/// -1, 0 or 1; 0 for NaN.
TARN_UNARY(sign, where(x > 0, 1, where(x < 0, -1, 0)), nothing, flat(g))
/// max(x, 0).
TARN_UNARY(relu, where(x < 0, 0, x), y, where(y <= 0, 0, g))
/// The greatest whole number that is not above x.
TARN_UNARY(floor, math::floor(x.lanes), nothing, flat(g))
/// The nearest whole number, and the even one in a tie.
TARN_UNARY(round, math::nearbyint(x.lanes), nothing, flat(g))

/// The square root.
TARN_UNARY(sqrt, square_root(x.lanes), y, g / (2 * y))
TARN_UNARY_INNER(clamp, where(where(x < a, a, x) > b, b, where(x < a, a, x)), x, where((x > a) & (x < b), g, 0))
TARN_UNARY_INNER(hardtanh, clamp(x, a, b), x, where((x <= a) | (x >= b), 0, g))
TARN_UNARY_INNER(leaky_relu, where(x > 0, x, x * a), x, where(x > 0, g, g * a))
/// relu6(x + 3) / 6.
TARN_UNARY(hardsigmoid, clamp(x + 3, 0, 6) / 6, x, where((x > -3) & (x < 3), g * (1.0 / 6), 0))
/// x * hardsigmoid(x).
TARN_UNARY(hardswish, x * hardsigmoid(x), x, where(x <= -3, 0, where(x < 3, g * (x * (1.0 / 3) + 0.5), g)))
TARN_UNARY_INNER(dropout_mask, where(x < a, 0, b), nothing, flat(g))

/// e to the power x.
TARN_UNARY(exp, exponential(x.lanes), y, g * y)
/// exp(x) - 1, which stays exact for small x.
TARN_UNARY(expm1, exponential_less_one(x.lanes), y, g * (y + 1))
/// The natural logarithm.
TARN_UNARY(log, logarithm(x.lanes), x, g / x)
/// log(1 + x), which stays exact for small x.
TARN_UNARY(log1p, logarithm_of_one_plus(x.lanes), x, g / (1 + x))
TARN_UNARY_INNER(pow, pow(x, a), x, a == 0 ? flat(g) : g * a * pow(x, a - 1))
TARN_UNARY_INNER(root, pow(x, 1 / a), x, where(x == 0, 0, g / a * pow(where(x == 0, 1, x), 1 / a - 1)))
/// The sine, of radians.
TARN_UNARY(sin, sine(x.lanes), x, g * cos(x))
/// The cosine, of radians.
TARN_UNARY(cos, cosine(x.lanes), x, -g * sin(x))
/// The hyperbolic tangent.
TARN_UNARY(tanh, hyperbolic_tangent(x.lanes), y, g * (1 - y * y))
/// Gauss's error function.
TARN_UNARY(erf, error_function(x.lanes), x, g * exp(-x * x) * (2 * std::numbers::inv_sqrtpi))
/// 1 / (1 + exp(-x)).
TARN_UNARY(sigmoid, 1 / (1 + exp(-x)), y, g * y * (1 - y))
/// log(sigmoid(x)), without overflow.
TARN_UNARY(logsigmoid, where(x < 0, x, 0) - log1p(exp(-abs(x))), x, g * sigmoid(-x))
TARN_UNARY_INNER(softplus, where(x * a > b, x, logsigmoid(x * -a) * (-1 / a)), x, where(x * a > b, g, g * sigmoid(x * a)))
TARN_UNARY_INNER(elu, where(x > 0, x, a * expm1(x)), x, where(x > 0, g, g * a * exp(where(x > 0, 0, x))))
/// x * sigmoid(x).
TARN_UNARY(silu, x * sigmoid(x), x, g * gated_slope(x, sigmoid(x), 1))
/// x * tanh(softplus(x)).
TARN_UNARY(mish, x * tanh_of_softplus(sigmoid(x)), x, g * mish_slope(x))
TARN_UNARY_INNER(gelu, x * normal_cdf(x), x, g * (normal_cdf(x) + x * normal_density(x)))
TARN_UNARY_INNER(gelu_tanh, x * sigmoid(gelu_cubic(x)), x, g * gated_slope(x, sigmoid(gelu_cubic(x)), gelu_cubic_slope(x)))

// NOLINTEND(misc-definitions-in-headers)
#undef TARN_UNARY
#undef TARN_UNARY_INNER
