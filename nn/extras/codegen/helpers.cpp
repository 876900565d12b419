// The functions that generated code calls. In their text, @ is the function's name, $ its type, and # as in a pattern.
#include "printer.hpp"

namespace tarn::codegen {
namespace {

const std::map<std::string, std::string_view> helper_texts{
    {"max", "static inline $ @($ a, $ b) { return a < b || b != b ? b : a; }\n"},
    {"min", "static inline $ @($ a, $ b) { return a > b || b != b ? b : a; }\n"},
    {"imax", "static inline $ @($ a, $ b) { return a < b ? b : a; }\n"},
    {"imin", "static inline $ @($ a, $ b) { return a > b ? b : a; }\n"},
    {"equal", "static inline int @($ a, $ b) { return a == b; }\n"},
    {"less", "static inline int @($ a, $ b) { return a < b; }\n"},
    {"at_most", "static inline int @($ a, $ b) { return a <= b; }\n"},
    {"relu", "static inline $ @($ x) { return x < 0 ? 0 : x; }\n"},
    {"sigmoid", "static inline $ @($ x) { return 1 / (1 + exp#(-x)); }\n"},
    {"softplus", "static inline $ @($ x) { return (x < 0 ? 0 : x) + log1p#(exp#(-fabs#(x))); }\n"},
    {"whole", "static inline int64_t @($ x) { return fabs#(x) < 9e18# ? (int64_t)x : 0; }\n"},
    {"within", "static inline int32_t @($ x, int32_t last) { return x > last ? last : x > 0 ? (int32_t)x : 0; }\n"},
    {"rescale", R"(/* x * factor / 2^shift, rounded. */
static inline $ @($ x, int32_t factor, int shift) {
  return ($)(((int64_t)x * factor + ((int64_t)1 << (shift - 1))) >> shift);
}
)"},
    {"to_byte", R"(/* The byte that is nearest to x * factor / 2^shift + zero. */
static inline uint8_t @($ x, int32_t factor, int shift, int32_t zero) {
  const int64_t steps = (((int64_t)x * factor + ((int64_t)1 << (shift - 1))) >> shift) + zero;
  return (uint8_t)(steps < 0 ? 0 : steps > 255 ? 255 : steps);
}
)"},
    {"power", R"(static $ @($ base, $ exponent) {
  uint64_t result = 1, square = (uint64_t)base;
  for (uint64_t bits = (uint64_t)exponent; bits > 0; bits /= 2, square *= square) result *= bits % 2 ? square : 1;
  return ($)result;
}
)"},
    {"cumsum", R"(static void @(const $* x, $* sums, int count, int from_end) {
  $ sum = 0;
  for (int step = 0; step < count; ++step) {
    const int i = from_end ? count - 1 - step : step;
    sums[i] = sum += x[i];
  }
}
)"},
    {"scatter", R"(/* Positions outside the line are left out. */
static void @(const $* x, const int64_t* positions, const $* values, $* y, int length, int count, int adds) {
  memcpy(y, x, (size_t)length * sizeof *y);
  for (int i = 0; i < count; ++i) {
    if (positions[i] >= 0 && positions[i] < length) y[positions[i]] = ($)(adds ? y[positions[i]] + values[i] : values[i]);
  }
}
)"},
    {"sort",
     R"(/* The positions of x in order, by Shell sort. Equal values keep their order, and NaN counts as the largest. */
static void @(const $* x, int32_t* order, int count, int largest_first) {
  int gap = 1;
  for (int i = 0; i < count; ++i) order[i] = i;
  while (gap < count / 3) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (int i = gap; i < count; ++i) {
      for (int j = i; j >= gap; j -= gap) {
        const int32_t first = order[j - gap], second = order[j];
        const $ a = x[first], b = x[second];
        const int sign = (a > b) - (a < b) + !!isnan((double)a) - !!isnan((double)b);
        if (sign == 0 ? first < second : (sign > 0) == largest_first) break;
        order[j - gap] = second;
        order[j] = first;
      }
    }
  }
}
)"},
    {"fft",
     R"(/* Stockham's fast Fourier transform, for any n. `turns` has the cosine and the sine of each nth of a turn. The first
   2n values of y become the sums of x times cosines and sines, in pairs, and the next 2n are scratch. */
static void @(const $* x, const $* turns, $* y, int n) {
  $ *from = y, *to = y + 2 * n;
  for (int i = 0; i < n; ++i) {
    from[2 * i] = x[i];
    from[2 * i + 1] = 0;
  }
  for (int done = 1, factor = 2; done < n; done *= factor) {
    while (n / done % factor != 0) ++factor;
    const int rest = n / done / factor;
    for (int k = 0; k < done * factor; ++k) {
      for (int j = 0; j < rest; ++j) {
        const $* part = from + 2 * (k % done * factor * rest + j);
        $ real = part[0], imaginary = part[1];
        for (int q = 1; q < factor; ++q) {
          const $* turn = turns + 2 * (q * k * rest % n);
          part += 2 * rest;
          real += part[0] * turn[0] - part[1] * turn[1];
          imaginary += part[0] * turn[1] + part[1] * turn[0];
        }
        to[2 * (k * rest + j)] = real;
        to[2 * (k * rest + j) + 1] = imaginary;
      }
    }
    $* const spare = from;
    from = to;
    to = spare;
  }
  if (from != y) memcpy(y, from, 2 * (size_t)n * sizeof *y);
}
)"},
    {"recur",
     R"(/* A recurrent layer, with 1 gate, 3 (GRU: update, reset, new) or 4 (LSTM: input, output, forget, cell). `weights` has a
   row for each input, each unit and the two biases. y gets the outputs and the last h and c, and then has scratch. */
static void @(const $* x, const $* weights, const int64_t* lengths, const $* first_state, $* y,
    int steps, int batch, int inputs, int size, int gates, int backwards, int has_relu) {
  const int width = gates * size, plane = batch * size;
  $ *const a = y + (steps + 2) * plane, *const b = a + width; /* The gates' sums, from x and from h. */
  memset(y, 0, (size_t)(steps * plane) * sizeof *y);
  memcpy(y + steps * plane, first_state, 2 * (size_t)plane * sizeof *y);
  for (int n = 0; n < batch; ++n) {
    $ *const h = y + steps * plane + n * size, *const c = h + plane;
    const int length = lengths[n] > steps ? steps : lengths[n] > 0 ? (int)lengths[n] : 0;
    for (int step = 0; step < length; ++step) {
      const int row = (backwards ? length - 1 - step : step) * batch + n;
      memcpy(a, weights + (inputs + size) * width, 2 * (size_t)width * sizeof *y);
      for (int i = 0; i < inputs + size; ++i) {
        $* const sums = i < inputs ? a : b;
        const $ value = i < inputs ? x[row * inputs + i] : h[i - inputs];
        for (int j = 0; j < width; ++j) sums[j] += value * weights[i * width + j];
      }
      for (int j = 0; j < width - size; ++j) a[j] = 1 / (1 + exp#(-a[j] - b[j]));
      for (int j = 0; j < size; ++j) {
        const $ last = a[width - size + j] + (gates == 3 ? a[size + j] : 1) * b[width - size + j];
        const $ fresh = has_relu ? (last < 0 ? 0 : last) : tanh#(last);
        if (gates == 4) c[j] = a[2 * size + j] * c[j] + a[j] * fresh;
        h[j] = gates == 4 ? a[size + j] * tanh#(c[j]) : gates == 3 ? fresh + a[j] * (h[j] - fresh) : fresh;
        y[row * size + j] = h[j];
      }
    }
  }
}
)"}};

std::string helper_name(const std::string& name, Type type) {
  const std::string_view type_name = name_in_c(type);
  return text(name, '_', type_name.substr(0, type_name.find('_')));
}

}  // namespace

std::string Helpers::use(const std::string& name, Type type) {
  // Integers have no NaN, and a compiler warns if they are asked for it.
  const std::string chosen = !is_real(type) && helper_texts.contains('i' + name) ? 'i' + name : name;
  used_.emplace(chosen, type);
  return helper_name(chosen, type);
}

std::string Helpers::definitions() const {
  std::string all;
  for (const auto& [name, type] : used_) {
    all += '\n';
    for (const char c : helper_texts.at(name)) {
      if (c == '@') {
        all += "@_" + helper_name(name, type);
      } else if (c == '$') {
        all += name_in_c(type);
      } else if (c != '#' || type == Type::f32) {
        all += c == '#' ? 'f' : c;
      }
    }
  }
  return all;
}

}  // namespace tarn::codegen
