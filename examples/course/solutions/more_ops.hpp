// A solution of ../exercises/more_ops.hpp.
#pragma once

#include <tarn/tarn.hpp>

#include "../tiny_tape.hpp"

namespace more_ops {

using tiny::Value;

inline Value divide(Value a, Value b) {
  const double quotient = a.number() / b.number();
  return a.tape->record(quotient, {{a, 1 / b.number()}, {b, -quotient / b.number()}});
}

/// The greater of the two. This is max pooling in small.
inline Value maximum(Value a, Value b) {
  const Value winner = b.number() > a.number() ? b : a;
  return a.tape->record(winner.number(), {{winner, 1}});
}

}  // namespace more_ops
