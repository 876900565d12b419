// A solution of ../exercises/adaptive_windows.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace adaptive_windows {

using tarn::Index;

struct Window {
  Index first, end;
};

inline Window window(Index output, Index outputs, Index inputs) {
  return {output * inputs / outputs, ((output + 1) * inputs + outputs - 1) / outputs};
}

}  // namespace adaptive_windows
