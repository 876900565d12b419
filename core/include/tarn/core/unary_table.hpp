// The elementwise ops of one tensor, a row each: (name, value, what the gradient is written in, gradient).
//
// x is the input, y the output and g the gradient of y. A row gives the function tarn::name, the SIMD kernels for both
// passes at every level, and the second derivative, for which the gradient is worked out on tensors. Formulas may use
// numbers, + - * /, < > <=, `where` and the rows above. A value may also call xsimd, as `math::`, on `x.lanes`.
//
// The file is included once for each of those uses. A TARN_UNARY_INNER row has no function of its name, but one written
// by hand, which may give it a number `a`. The first four rows keep integers, and the others turn them into float32.
// clang-format off
// NOLINTBEGIN(misc-definitions-in-headers)

TARN_UNARY_INNER(neg, -x, nothing, -g)
/// The absolute value. Its gradient at 0 is 0.
TARN_UNARY(abs, math::abs(x.lanes), x, g * where(x > 0, 1, where(x < 0, -1, 0)))
/// -1, 0 or 1; 0 for NaN.
TARN_UNARY(sign, where(x > 0, 1, where(x < 0, -1, 0)), nothing, g * 0)
/// max(x, 0).
TARN_UNARY(relu, where(x < 0, 0, x), y, where(y <= 0, 0, g))

/// The square root.
TARN_UNARY(sqrt, square_root(x.lanes), y, g / (2 * y))
/// e to the power x.
TARN_UNARY(exp, math::exp(x.lanes), y, g * y)
/// The natural logarithm.
TARN_UNARY(log, math::log(x.lanes), x, g / x)
/// log(1 + x), which stays exact for small x.
TARN_UNARY(log1p, math::log1p(x.lanes), x, g / (1 + x))
/// The hyperbolic tangent.
TARN_UNARY(tanh, math::tanh(x.lanes), y, g * (1 - y * y))
/// Gauss's error function.
TARN_UNARY(erf, math::erf(x.lanes), x, g * exp(-x * x) * (2 * std::numbers::inv_sqrtpi))
/// 1 / (1 + exp(-x)).
TARN_UNARY(sigmoid, 1 / (1 + exp(-x)), y, g * y * (1 - y))
/// log(sigmoid(x)), without overflow.
TARN_UNARY(logsigmoid, where(x < 0, x, 0) - log1p(exp(-abs(x))), x, g * where(x < 0, 1 - sigmoid(x), sigmoid(-x)))
/// x * sigmoid(x).
TARN_UNARY(silu, x * sigmoid(x), x, g * sigmoid(x) * (1 + x * (1 - sigmoid(x))))
TARN_UNARY_INNER(leaky_relu, where(x > 0, x, x * a), x, where(x > 0, g, g * a))

// NOLINTEND(misc-definitions-in-headers)
#undef TARN_UNARY
#undef TARN_UNARY_INNER
