// Give the tape of ../tiny_tape.hpp two more ops. Each gives its value, and for each input the local slope.
#pragma once

#include <tarn/tarn.hpp>

#include "../tiny_tape.hpp"

namespace more_ops {

using tiny::Value;

inline Value divide(Value a, Value b) {
  return a.tape->record(a.number() / b.number(), {{a, 0}, {b, 0}});  // Your turn: the two slopes.
}

/// The greater of the two. This is max pooling in small.
inline Value maximum(Value a, Value b) {
  return a + b;  // Your turn.
}

}  // namespace more_ops
