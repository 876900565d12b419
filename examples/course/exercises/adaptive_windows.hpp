// Give the window of adaptive pooling: the inputs from `first` up to but not including `end`. Use only integers.
// These bounds leave some windows too short, and some even empty.
#pragma once

#include <tarn/tarn.hpp>

namespace adaptive_windows {

using tarn::Index;

struct Window {
  Index first, end;
};

inline Window window(Index output, Index outputs, Index inputs) {
  return {output * inputs / outputs, (output + 1) * inputs / outputs};  // Your turn.
}

}  // namespace adaptive_windows
