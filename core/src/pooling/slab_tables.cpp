#include "slabs.hpp"

namespace tarn::core {

Gather::Gather(const Axis& along, Pass direction) : axis(along), pass(direction) {
  const bool forward = pass == Pass::forward;
  targets = forward ? axis.output : axis.input;
  sources = forward ? axis.input : axis.output;
  step = std::min(forward ? axis.dilation : axis.covering_step(), sources);
  if (axis.kind != WindowKind::sliding) return;
  // The outputs whose windows are whole.
  steady_begin = ceil_div(axis.before, axis.stride);
  steady_end = std::min(floor_div(axis.input + axis.before - axis.span(), axis.stride) + 1, axis.output);
  advance = axis.stride;
  if (forward) return;
  // The inputs that no other window reaches, nor would if there were more.
  steady_begin = std::max<Index>((steady_begin - 1) * axis.stride - axis.before + axis.span(), 0);
  steady_end = std::min(steady_end * axis.stride - axis.before, axis.input);
  period = axis.stride;
  advance = 1;
}

Stretch::Stretch(const Gather& gather, Index first_target, Index length)
    : windows(static_cast<std::size_t>(length)), begin(first_target) {
  Window* list = windows.data();
  Index first = gather.sources;
  Index end = 0;
  for (Index i = 0; i < length; ++i) {
    const bool repeats =
        i >= gather.period && begin + i - gather.period >= gather.steady_begin && begin + i < gather.steady_end;
    list[i] = repeats ? Window{list[i - gather.period].first + gather.advance, list[i - gather.period].count}
                      : gather.window(begin + i);
    if (list[i].count == 0) continue;
    first = std::min(first, list[i].first);
    end = std::max(end, list[i].first + (list[i].count - 1) * gather.step + 1);
    most = std::max(most, list[i].count);
  }
  // A whole axis keeps all its sources, so that a slab stays contiguous.
  if (length == gather.targets) first = 0, end = gather.sources;
  first_source = std::min(first, end);
  sources = end - first_source;
  for (Window& window : windows) window.first = window.count > 0 ? window.first - first_source : 0;
}

template <class T>
SlabTables<T>::SlabTables(const Geometry& geometry, const std::array<Gather, 3>& axes, const Divisor* divisor,
                          Index channels, Index units, std::size_t cut, Index begin, Index length) {
  const auto stretch = [&](std::size_t a) {
    return a == cut ? Stretch(axes[a], begin, length) : Stretch(axes[a], 0, axes[a].targets);
  };
  std::array stretches{stretch(0), stretch(1), stretch(2)};
  first_source = stretches[cut].first_source;
  slab.units = units;
  slab.channels = slab.end_channel = channels;
  slab.columns = std::ssize(stretches[2].windows);
  slab.step = axes[2].step;
  slab.most_taps = stretches[2].most;
  list_rows(axes, stretches);

  // The two passes make plain sums, which are accurate enough for so many taps.
  const Index lanes = kernels::table<T>().lanes;
  const bool forward = axes[0].pass == Pass::forward;

  const bool large = forward && std::max(slab.list.most, slab.most_taps) > 256;
  const bool long_rows = forward && channels * slab.step == 1 && (large || slab.most_taps >= 64);
  method = long_rows ? Method::taps : large || 2 * channels > lanes ? Method::channels : Method::separable;

  if (divisor != nullptr) list_divisors(geometry, stretches, *divisor, axes[0].pass);
  windows_ = std::move(stretches[2].windows);
  slab.windows = windows_.data();
  // Within a long window nothing changes from one target to the next.
  if (method == Method::separable) separable.assign(slab, axes[0].pass, axes[2].period < 32 ? axes[2].period : 1, true);
}

template <class T>
void SlabTables<T>::list_rows(const std::array<Gather, 3>& axes, const std::array<Stretch, 3>& stretches) {
  const std::size_t lines = stretches[0].windows.size() * stretches[1].windows.size();
  const Index most = slab.most_taps > 0 ? stretches[0].most * stretches[1].most : 0;
  line_starts_.reserve(lines + 1);
  rows_.reserve(lines * static_cast<std::size_t>(most) + 1);
  line_starts_.push_back(0);
  for (const Window& deep : stretches[0].windows) {
    for (const Window& high : stretches[1].windows) {
      for (Index d = 0; d < deep.count && most > 0; ++d) {
        for (Index h = 0; h < high.count; ++h) {
          rows_.push_back((deep.first + d * axes[0].step) * stretches[1].sources + high.first + h * axes[1].step);
        }
      }
      line_starts_.push_back(std::ssize(rows_));
    }
  }
  heights_.assign(lines, 1);
  for (std::size_t i = lines - 1; i-- > 0;) {
    const auto line = [&](std::size_t at) { return rows_.begin() + line_starts_[at]; };
    if (std::equal(line(i), line(i + 1), line(i + 1), line(i + 2), [](Index a, Index b) { return a + 1 == b; }))
      heights_[i] += heights_[i + 1];
  }
  slab.list = {
      static_cast<Index>(lines), line_starts_.data(), rows_.data(), most, stretches[0].sources * stretches[1].sources,
      stretches[2].sources,      heights_.data()};
}

namespace {

// The divisor's factors for `count` outputs along an axis.
template <class T>
std::vector<T> factors(const Geometry& geometry, const Divisor& divisor, std::size_t axis, Index first, Index count) {
  std::vector<T> list(static_cast<std::size_t>(count));
  for (T& factor : list) factor = static_cast<T>(divisor.along(geometry, axis, first++));
  return list;
}

template <class T>
std::vector<T> products(const std::vector<T>& outer, const std::vector<T>& inner) {
  std::vector<T> list(outer.size() * inner.size());
  T* next = list.data();
  for (const T a : outer) {
    for (const T b : inner) *next++ = a * b;
  }
  return list;
}

}  // namespace

template <class T>
void SlabTables<T>::list_divisors(const Geometry& geometry, const std::array<Stretch, 3>& stretches,
                                  const Divisor& divisor, Pass pass) {
  std::array<std::vector<T>, 3> along;
  bool even = true;
  for (std::size_t a = 0; a < 3; ++a) {
    const Stretch& s = stretches[a];
    along[a] = pass == Pass::forward ? factors<T>(geometry, divisor, a, s.begin, std::ssize(s.windows))
                                     : factors<T>(geometry, divisor, a, s.first_source, s.sources);
    even = even && std::adjacent_find(along[a].begin(), along[a].end(), std::not_equal_to()) == along[a].end();
  }
  if (pass == Pass::forward && method != Method::separable) {
    line_divisors_ = products(along[0], along[1]);
    column_divisors_ = along[2];
    slab.line_divisors = line_divisors_.data();
    slab.column_divisors = column_divisors_.data();
    return;
  }
  for (std::size_t a = 0; a < 3 && even; ++a) along[a].resize(1, 1);
  divisors = products(products(along[0], along[1]), along[2]);
  const auto ones = [](Index count) { return std::vector<T>(static_cast<std::size_t>(count), 1); };
  if (!even && slab.channels > 1) divisors = products(divisors, ones(slab.channels));
  if (!even && slab.units > 1) divisors = products(ones(slab.units), divisors);
}

template class SlabTables<float>;
template class SlabTables<double>;

}  // namespace tarn::core
