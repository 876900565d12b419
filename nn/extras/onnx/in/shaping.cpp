// Operators that move elements. Many have an attribute that a later opset made an input.
#include <tarn/autograd/resample.hpp>
#include <tarn/autograd/resize.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

Tensor with_shape(const Args& in, const Shape& in_file) { return in[0].reshape(in.for_batch(in_file)); }

Kernel reshape(Settings& settings) {
  return [zero_copies = !settings.flag("allowzero")](const Args& in) {
    const Shape shape = in.shape_in_file();
    Shape target = in.ints(1);
    for (int axis = 0; axis < target.size(); ++axis) {
      if (target[axis] == 0 && zero_copies) target[axis] = shape[axis_of(in[0], axis)];
    }
    if (!target.empty() && target[0] == -1 && target.without(0).numel() > 0)
      target[0] = shape.numel() / target.without(0).numel();
    return with_shape(in, target);
  };
}

Kernel flatten(Settings& settings) {
  return [axis = settings.integer("axis", 1)](const Args& in) {
    const Shape shape = in.shape_in_file();
    const int at = axis == shape.size() ? shape.size() : axis_of(in[0], axis);
    return with_shape(in, {shape.sub(0, at).numel(), shape.sub(at, shape.size()).numel()});
  };
}

Kernel squeeze(Settings& settings) {
  return [listed = settings.ints("axes")](const Args& in) {
    const std::set<int> axes = positions(in.ints(1, listed), in[0].dim());
    const Shape shape = in.shape_in_file();
    Shape kept;
    for (int axis = 0; axis < shape.size(); ++axis) {
      check(shape[axis] == 1 || !axes.contains(axis), "axis ", axis, " of shape ", shape, " must have size 1");
      if (axes.empty() ? shape[axis] != 1 : !axes.contains(axis)) kept.push_back(shape[axis]);
    }
    return with_shape(in, kept);
  };
}

Kernel unsqueeze(Settings& settings) {
  return [listed = settings.ints("axes")](const Args& in) {
    const Ints axes = in.ints(1, listed);
    Shape shape = in.shape_in_file();
    for (const int axis : positions(axes, shape.size() + std::ssize(axes))) shape = shape.with(axis, 1);
    return with_shape(in, shape);
  };
}

Kernel transpose(Settings& settings) {
  return [order = settings.ints("perm")](const Args& in) {
    Shape reversed = axes_from(in[0], 0);
    std::reverse(reversed.begin(), reversed.end());
    return in[0].permute(order.empty() ? reversed : Shape(order));
  };
}

Kernel concat(Settings& settings) {
  return [axis = settings.within("axis", max_rank, -max_rank, max_rank - 1)](const Args& in) {
    Index count = 0;
    for (const Tensor& part : in.tensors) count += part.numel();
    in.check_room({count});
    return cat({in.tensors.begin(), in.tensors.end()}, axis);
  };
}

Kernel split_up(Settings& settings) {
  const Index parts = std::max<Index>(std::ssize(settings.node.outputs), 1);
  settings.within("num_outputs", parts, parts, parts);
  return [parts, axis = settings.integer("axis", 0), listed = settings.ints("split")](const Args& in) {
    Ints sizes = in.ints(1, listed);
    const Index length = in[0].size(axis);
    const Index most = core::ceil_div(length, parts);
    for (Index part = sizes.empty() ? 0 : parts; part < parts; ++part)
      sizes.push_back(std::clamp<Index>(length - part * most, 0, most));
    check(std::ssize(sizes) == parts, "there are ", sizes.size(), " sizes for ", parts, " outputs");
    return split(in[0], sizes, axis);
  };
}

// Backwards, it is a slice of the mirror image.
Tensor sliced(const Tensor& x, Index axis, Index start, Index stop, Index step) {
  if (step >= 0) return x.slice(axis, start, stop, step);
  const Index last = x.size(axis) - 1;
  const auto mirrored = [&](Index bound, Index least) {
    return last - std::max(std::min(bound < 0 ? bound + last + 1 : bound, last), least);
  };
  return flip(x, axis).slice(axis, mirrored(start, 0), mirrored(stop, -1), -std::max(step, -last - 2));
}

Kernel slice(Settings& settings) {
  return
      [first = settings.ints("starts"), last = settings.ints("ends"), listed = settings.ints("axes")](const Args& in) {
        const Ints starts = in.ints(1, first);
        const Ints ends = in.ints(2, last);
        const Ints axes = in.ints(3, listed.empty() ? arange(std::ssize(starts)).to_vector<Index>() : listed);
        const Ints steps = in.ints(4, Ints(starts.size(), 1));
        check(ends.size() == starts.size() && positions(axes, in[0].dim()).size() == starts.size() &&
                  steps.size() == starts.size(),
              "starts, ends, axes and steps must be equally long");
        Tensor y = in[0];
        for (std::size_t i = 0; i < starts.size(); ++i) y = sliced(y, axes[i], starts[i], ends[i], steps[i]);
        return y;
      };
}

// Unlike PyTorch's, these modes may go round more than once.
Index padded_source(Index place, Index length, const std::string& mode) {
  if (mode == "edge" || length == 1) return std::clamp<Index>(place, 0, length - 1);
  const Index period = mode == "wrap" ? length : 2 * length - 2;
  const Index phase = place - core::floor_div(place, period) * period;
  return phase < length ? phase : period - phase;
}

Kernel pad_around(Settings& settings) {
  const std::string mode = settings.choice("mode", {"constant", "reflect", "edge", "wrap"});
  return [mode, listed = settings.ints("pads"), value = settings.real("value", 0)](const Args& in) {
    const Ints pads = in.ints(1, listed);
    const Ints axes = in.ints(3, arange(in[0].dim()).to_vector<Index>());
    check(pads.size() == 2 * positions(axes, in[0].dim()).size(), "needs two pads for each of ", axes.size(),
          " axes, got ", pads.size());
    std::vector<Index> margins(2 * static_cast<std::size_t>(in[0].dim()));
    for (std::size_t i = 0; i < pads.size(); ++i) {
      check(pads[i] >= -Settings::largest_size && pads[i] <= Settings::largest_size, "cannot pad by ", pads[i]);
      const auto from_last = static_cast<std::size_t>(in[0].dim() - 1 - axis_of(in[0], axes[i % axes.size()]));
      margins[2 * from_last + i / axes.size()] = pads[i];
    }
    Shape padded = in[0].shape();
    for (std::size_t i = 0; i < pads.size(); ++i) padded[axes[i % axes.size()]] += std::max<Index>(pads[i], 0);
    in.check_room(padded);
    if (mode == "constant") return pad(in[0], margins, {.value = in.number(2, value)});
    Tensor x = in[0];
    for (int axis = 0; axis < x.dim(); ++axis) {
      const Index* cells = &margins.end()[-2 * axis - 2];
      if (cells[0] == 0 && cells[1] == 0) continue;
      x = x.slice(axis, std::max<Index>(-cells[0], 0), std::max<Index>(x.size(axis) + std::min<Index>(cells[1], 0), 0));
      const Index length = x.size(axis);
      const Index before = std::max<Index>(cells[0], 0);
      check(length > 0, "axis ", axis, " of shape ", in[0].shape(), " has nothing to repeat");
      in.check_room({padded[axis], 8});  // For the table of sources.
      core::Resampling pass(x.outline());
      pass.add(axis, core::Taps::copying(length, before + length + std::max<Index>(cells[1], 0),
                                         [&](Index i) { return padded_source(i - before, length, mode); }));
      x = resample("pad", x, std::move(pass));
    }
    return x;
  };
}

// In mode DCR the channels go by the place in a block first, and in CRD, which is PyTorch's, last.
template <bool ToSpace>
Kernel move_blocks(Settings& settings) {
  const Index r = settings.within("blocksize", 0, 1, 1 << 15);
  return [r, blocks_first = settings.choice("mode", {"DCR", "CRD"}) == "DCR"](const Args& in) {
    check(in[0].dim() == 4, "the input must have shape (N, C, H, W), got ", in[0].shape());
    const auto reordered = [&](const Tensor& deep) {
      if (!blocks_first) return deep;
      return deep.unflatten(1, ToSpace ? Shape{r * r, -1} : Shape{-1, r * r}).transpose(1, 2).flatten(1, 2);
    };
    return ToSpace ? pixel_shuffle(reordered(in[0]), r) : reordered(pixel_unshuffle(in[0], r));
  };
}

Kernel expand(Settings&) {
  return [](const Args& in) {
    return in[0].expand(in.for_batch(core::broadcast("expand", in.shape_in_file(), in.ints(1))));
  };
}

Kernel tile(Settings&) {
  return [](const Args& in) {
    const Shape counts = in.ints(1);
    in.check_room({in[0].numel(), counts.numel()});
    return in[0].repeat(counts);
  };
}

// It only checks the node. The interpreter runs the branches.
Kernel branches(Settings& settings) {
  for (const char* name : {"then_branch", "else_branch"}) {
    const Branch branch = settings.get(name, Branch());
    settings.refuse_unless(branch != nullptr && branch->outputs.size() == settings.node.outputs.size(),
                           text("no ", name, " that fits its outputs"));
  }
  return {};
}

}  // namespace

Operators shaping_operators() {
  return {
      {"Reshape", {"xs", reshape}},
      {"Flatten", {"x", flatten}},
      {"Squeeze", {"x|s", squeeze}},
      {"Unsqueeze", {"x|s", unsqueeze}},
      {"Transpose", {"x", transpose}},
      {"Concat", {"x*", concat}},
      {"Split", {"x|s", split_up, std::string::npos}},
      {"Slice", {"x|ssss", slice}},
      {"Pad", {"x|sss", pad_around}},
      {"DepthToSpace", {"x", move_blocks<true>}},
      {"SpaceToDepth", {"x", move_blocks<false>}},
      {"Expand", {"xs", expand}},
      {"Tile", {"xs", tile}},
      {"If", {"s*", branches, std::string::npos}},
  };
}

}  // namespace tarn::onnx
