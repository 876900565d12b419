// Fractional max pooling (Graham, arXiv 1412.6071), in which each plane has windows of its own. They
// are new in each call, so no plan is kept. The gradient is `max_pool_backward`.
#include "fast/fast.hpp"
#include "fast/pool/pool_plan.hpp"

namespace tarn::core::fast {
namespace {

// Planes go through the kernel of all other pooling, with tables that are made anew for each.
template <class T>
class PlaneTables {
 public:
  using Position = kernels::Position<T>;

  explicit PlaneTables(const FractionalWindows& draw)
      : draw_(draw),
        windows_(static_cast<std::size_t>(axes()[2].output)),
        line_starts_(axes()[0].output * axes()[1].output + 1) {
    Index rows = 1;
    for (std::size_t a = 0; a < 3; ++a) {
      first_[a] = Buffer<Position>(axes()[a].output);
      last_[a] = Buffer<Position>(axes()[a].output);
      if (a < 2) rows *= draw.overlap ? axes()[a].output * axes()[a].kernel : axes()[a].input + axes()[a].output;
    }
    rows_ = Buffer<Index>(rows);
  }

  // Steps [begin, end) along the axis `outer` of a plane.
  void pool(Index plane, std::size_t outer, Index begin, Index end, const T* x, T* y,
            const kernels::ArgmaxOut<T>& argmax) {
    for (std::size_t a = 0; a < 3; ++a) draw_.bounds(plane, a, first_[a].data(), last_[a].data());
    const Index width = axes()[2].input;
    for (Index w = 0; w < axes()[2].output; ++w) windows_.data()[w] = {first_[2][w], last_[2][w] - first_[2][w] + 1};
    kernels::Slab<T> slab{.columns = axes()[2].output, .windows = windows_.data()};

    const Index slice = axes()[1].output;
    const Index band =
        std::max<Index>(4096 / width / (outer == 0 ? slice : 1), 2);  // So that scratch space stays small.
    for (Index step = begin, done = 0; step < end; step += band) {
      const Index stop = std::min(step + band, end);
      slab.list = outer == 0 ? list_rows({step, stop - step}, {0, slice}) : list_rows({0, 1}, {step, stop - step});
      slab.origin = (first_[0][outer == 0 ? step : 0] * axes()[1].input + first_[1][outer == 0 ? 0 : step]) * width;
      slab.source = x + slab.origin;
      slab.target = y + done;
      slab.argmax = argmax.from(done);
      if (step == begin) kernel_.plan(slab, Pass::forward, argmax.reducer(), 1, false);
      kernel_.run(slab, scratch_);
      done += slab.list.lines * slab.columns;
    }
  }

 private:
  const std::array<Axis, 3>& axes() const { return draw_.geometry.axes; }

  // For a box of lines, counting from the first row that it reads.
  kernels::RowList list_rows(Window deep, Window high) {
    const Index height = axes()[1].input;
    const Index origin = first_[0][deep.first] * height + first_[1][high.first];
    Index* row = rows_.data();
    Index lines = 0;
    line_starts_[0] = 0;
    for (Index d = deep.first; d < deep.first + deep.count; ++d) {
      for (Index h = high.first; h < high.first + high.count; ++h) {
        for (Index i = first_[0][d]; i <= last_[0][d]; ++i) {
          for (Index j = first_[1][h]; j <= last_[1][h]; ++j) *row++ = i * height + j - origin;
        }
        line_starts_[++lines] = row - rows_.data();
      }
    }
    return {lines, line_starts_.data(), rows_.data(), 0, row[-1] + 1, axes()[2].input};
  }

  const FractionalWindows& draw_;
  std::array<Buffer<Position>, 3> first_, last_;
  std::vector<Window> windows_;
  Buffer<Index> line_starts_, rows_;
  SlabKernel<T> kernel_;
  Scratch<T> scratch_;
};

// The tables for all the channels of one channels-last sample.
template <class T>
class RegionTables {
 public:
  using Position = kernels::Position<T>;

  explicit RegionTables(const FractionalWindows& draw) : draw_(draw) {
    const Index channels = draw.geometry.input[1];
    const auto& axes = draw.geometry.axes;
    job_.channels = channels;
    job_.plane_pitch = {axes[1].input * axes[2].input, axes[2].input, 1};
    for (std::size_t a = 0; a < 3; ++a) {
      job_.size[a] = axes[a].output;
      for (std::vector<Position>* table : {&first_[a], &last_[a]})
        table->resize(static_cast<std::size_t>(axes[a].output * entries(a) + lanes_));
      job_.first[a] = first_[a].data();
      job_.last[a] = last_[a].data();
      job_.taps[a] = hull_taps_[a] = 1;
      hulls_[a].assign(static_cast<std::size_t>(axes[a].output), {0, 1});
    }
    for (Index c = 0; c < channels + lanes_; ++c) channel_.push_back(static_cast<Position>(c % channels));
    job_.channel = channel_.data();
  }

  void pool(Index unit, std::size_t outer, Index begin, Index end, const T* x, T* y,
            const kernels::ArgmaxOut<T>& argmax) {
    for (std::size_t a = 0; a < 3; ++a) {
      if (draw_.geometry.axes[a].input > 1) fill(unit, a);
    }
    kernels::Regions<T> job = job_;
    job.x = x;
    job.y = y;
    job.argmax = argmax;
    job.size[outer] = end - begin;
    job.first[outer] += begin * entries(outer);
    job.last[outer] += begin * entries(outer);
    const auto volume = [](const kernels::Triple& sides) { return sides[0] * sides[1] * sides[2]; };
    if (job.channels % lanes_ == 0 && volume(hull_taps_) <= 3 * volume(job.taps)) {
      for (std::size_t a = 0; a < 3; ++a) job.hulls[a] = hulls_[a].data() + (a == outer ? begin : 0);
    }
    kernels::table<T>().pool_regions(job);
  }

 private:
  // How many entries an output has in the tables of an axis.
  Index entries(std::size_t a) const { return job_.channels + (a < 2 ? lanes_ : 0); }

  void fill(Index unit, std::size_t a) {
    const Index count = job_.size[a];
    const Index channels = job_.channels;
    const Index length = entries(a);
    const auto pitch = static_cast<Position>(job_.plane_pitch[a]);
    const Local<Position> own(2 * count);  // One channel's, before they are spread out.
    for (Index c = 0; c < channels; ++c) {
      draw_.bounds(unit * channels + c, a, own.data(), own.data() + count);
      for (Index entry = c; entry < length; entry += channels) {
        for (Index o = 0; o < count; ++o) {
          first_[a].data()[o * length + entry] = own.data()[o];
          last_[a].data()[o * length + entry] = own.data()[count + o];
        }
      }
    }
    job_.taps[a] = hull_taps_[a] = 1;
    for (Index o = 0; o < count; ++o) {
      Position* first = first_[a].data() + o * length;
      Position* last = last_[a].data() + o * length;
      Position lowest = first[0], highest = last[0], reach = 0;
      for (Index entry = 0; entry < length; ++entry) {
        lowest = std::min(lowest, first[entry]);
        highest = std::max(highest, last[entry]);
        reach = std::max<Position>(reach, last[entry] - first[entry]);
        first[entry] *= pitch;
        last[entry] *= pitch;
      }
      hulls_[a].data()[o] = {lowest, highest - lowest + 1};
      job_.taps[a] = std::max<Index>(job_.taps[a], reach + 1);
      hull_taps_[a] = std::max<Index>(hull_taps_[a], highest - lowest + 1);
    }
  }

  const FractionalWindows& draw_;
  Index lanes_ = kernels::table<T>().lanes;
  kernels::Regions<T> job_{};
  std::array<std::vector<Position>, 3> first_, last_;
  std::vector<Position> channel_;
  std::array<std::vector<Window>, 3> hulls_;
  kernels::Triple hull_taps_{};  // The most that any of them has.
};

template <class T, class Tables>
void pool_units(const Array& x, const MaxPooled& y, const FractionalWindows& draw, Index channels) {
  const Geometry& g = draw.geometry;
  const Index units = g.input[0] * g.input[1] / channels;
  // If there are few planes or samples, threads share their outermost axis.
  const std::size_t outer = g.axes[0].output > 1 ? 0 : 1;
  const Index length = g.axes[outer].output;
  const Index slab = g.output_pixels() / length * channels;
  T* out = y.values.writable<T>();
  const kernels::ArgmaxOut<T> argmax = argmax_out<T>(y.argmax);
  parallel_for(units * length, 16 * slab, [&](Index begin, Index end) {
    Tables tables(draw);
    for (Index at = begin; at < end;) {
      const Index unit = at / length;
      const Index stop = std::min(end, (unit + 1) * length);
      tables.pool(unit, outer, at - unit * length, stop - unit * length,
                  x.data<T>() + unit * g.input_pixels() * channels, out + at * slab, argmax.from(at * slab));
      at = stop;
    }
  });
}

}  // namespace

void fractional_max_pool(const Array& x, const MaxPooled& y, const FractionalWindows& windows, Layout layout) {
  const Index channels = unit_channels(windows.geometry.input, layout);
  dispatch_floating(x.dtype(), [&]<class T>() {
    (channels == 1 ? pool_units<T, PlaneTables<T>> : pool_units<T, RegionTables<T>>)(x, y, windows, channels);
  });
}

}  // namespace tarn::core::fast
