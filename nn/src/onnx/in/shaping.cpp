// Operators that move elements, and those that exporters use for arithmetic on shapes. Many have an attribute that a
// later opset made an input.
#include <tarn/autograd/pooler.hpp>
#include <tarn/autograd/resample.hpp>
#include <tarn/autograd/resize.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

// A file with a fixed batch size has it in the first size of these shapes.
Index first_size_for_batch(const Shape& target, const Args& in) {
  if (in.batch == in.fixed_batch || target[0] <= 0 || target[0] % in.fixed_batch != 0) return target[0];
  if (std::count(target.begin(), target.end(), -1) > 0) return target[0] == in.fixed_batch ? in.batch : target[0];
  return target.numel() == in[0].numel() ? target[0] : Shape{target[0] / in.fixed_batch, in.batch}.numel();
}

Kernel reshape(Settings& settings) {
  return [zero_copies = !settings.flag("allowzero")](const Args& in) {
    Shape target = in.ints(1);
    for (int axis = 0; axis < target.size(); ++axis) {
      if (target[axis] == 0 && zero_copies) target[axis] = in[0].size(axis);
    }
    if (!target.empty()) target[0] = first_size_for_batch(target, in);
    return in[0].reshape(target);
  };
}

Kernel flatten(Settings& settings) {
  return [axis = settings.integer("axis", 1)](const Args& in) {
    const Shape& shape = in[0].shape();
    const int at = axis == shape.size() ? shape.size() : axis_of(in[0], axis);
    return in[0].reshape({shape.sub(0, at).numel(), shape.sub(at, shape.size()).numel()});
  };
}

// The distinct axes, in order, of a tensor with the given rank.
std::set<int> positions(const Ints& axes, Index rank) {
  check(rank <= max_rank, "a tensor can have ", max_rank, " axes, not ", rank);
  std::set<int> found;
  for (const Index axis : axes) found.insert(core::wrap_axis("axis", axis, Shape::filled(static_cast<int>(rank), 1)));
  check(found.size() == axes.size(), "the axes [", joined(axes), "] name one twice");
  return found;
}

Kernel squeeze(Settings& settings) {
  return [listed = settings.ints("axes")](const Args& in) {
    const std::set<int> axes = positions(in.ints(1, listed), in[0].dim());
    Shape shape = in[0].shape();
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      check(shape[*axis] == 1, "axis ", *axis, " of shape ", in[0].shape(), " must have size 1");
      shape = shape.without(*axis);
    }
    return axes.empty() ? in[0].squeeze() : in[0].reshape(shape);
  };
}

Kernel unsqueeze(Settings& settings) {
  return [listed = settings.ints("axes")](const Args& in) {
    const Ints axes = in.ints(1, listed);
    Shape shape = in[0].shape();
    for (const int axis : positions(axes, shape.size() + std::ssize(axes))) shape = shape.with(axis, 1);
    return in[0].reshape(shape);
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

Tensor from_the_start(const Tensor& indices, Index length) { return where(indices < 0, indices + length, indices); }

Kernel gather_slices(Settings& settings) {
  return [axis = settings.integer("axis", 0)](const Args& in) {
    const int at = axis_of(in[0], axis);
    const Tensor picked = index_select(in[0], at, from_the_start(in[1], in[0].size(at)).flatten());
    return in[1].dim() == 0 ? picked.squeeze(at) : picked.unflatten(at, in[1].shape());
  };
}

Kernel gather_elements(Settings& settings) {
  return [axis = settings.integer("axis", 0)](const Args& in) {
    return gather(in[0], axis, from_the_start(in[1], in[0].size(axis)));
  };
}

// Unpooling, which lets the last of equal indices win, is what replaces elements.
Kernel scatter_elements(Settings& settings) {
  return [axis = settings.integer("axis", 0),
          adds = settings.choice("reduction", {"none", "add"}) == "add"](const Args& in) {
    const Tensor x = in[0];
    const Tensor indices = from_the_start(in[1], x.size(axis));
    if (adds) return scatter_add(x, axis, indices, in[2]);
    const Tensor count = scatter_add(zeros(x.shape(), int64), axis, indices, ones(indices.shape(), int64));
    const auto as_lines = [&](const Tensor& t) { return t.transpose(axis, -1).reshape({-1, 1, t.size(axis)}); };
    const Shape turned = indices.transpose(axis, -1).shape().without(-1).with(x.dim() - 1, x.size(axis));
    const Tensor lines = Unpooler("scatter", 1, 1, {})(as_lines(in[2]), as_lines(indices), {x.size(axis)});
    const Tensor placed = lines.reshape(turned).transpose(axis, -1);
    std::vector<Index> margins;
    for (int a = x.dim() - 1; a >= 0; --a) margins.insert(margins.end(), {0, x.size(a) - placed.size(a)});
    return where(count > 0, pad(placed, margins), x);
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
    if (mode == "constant") return pad(in[0], margins, {.value = in.number(2, value)});
    Tensor x = in[0];
    for (int axis = 0; axis < x.dim(); ++axis) {
      const Index* cells = &margins.end()[-2 * axis - 2];
      if (cells[0] == 0 && cells[1] == 0) continue;
      x = x.slice(axis, std::max<Index>(-cells[0], 0), std::max<Index>(x.size(axis) + std::min<Index>(cells[1], 0), 0));
      const Index length = x.size(axis);
      const Index before = std::max<Index>(cells[0], 0);
      check(length > 0, "axis ", axis, " of shape ", in[0].shape(), " has nothing to repeat");
      core::Resampling pass(x.array());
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
  return [](const Args& in) { return in[0].expand(core::broadcast("expand", in[0].shape(), in.ints(1))); };
}

Kernel tile(Settings&) {
  return [](const Args& in) { return in[0].repeat(in.ints(1)); };
}

Kernel shape_of(Settings& settings) {
  return [start = settings.integer("start", 0), end = settings.integer("end", max_rank)](const Args& in) {
    return tensor_of({in[0].shape().begin(), in[0].shape().end()}).slice(0, start, end);
  };
}

Kernel element_count(Settings&) {
  return [](const Args& in) { return tensor(in[0].numel()); };
}

Kernel range(Settings& settings) {
  settings.accept({"stash_type"});
  return [](const Args& in) {
    const auto between = [&]<class T>(T start) {
      const auto end = in[1].item<T>();
      const auto step = in[2].item<T>();
      return arange(start, (step > 0 ? end < start : end > start) ? start : end, step, in[0].dtype());
    };
    return is_floating(in[0].dtype()) ? between(in[0].item<double>()) : between(in[0].item<Index>());
  };
}

Kernel constant(Settings& settings) {
  settings.refuse_unless(settings.node.attributes.size() == 1, "other than one value");
  if (settings.has("value_int")) return constant_kernel(tensor(settings.integer("value_int", 0)));
  if (settings.has("value_ints")) return constant_kernel(tensor_of(settings.ints("value_ints")));
  if (settings.has("value_float")) return constant_kernel(full({}, settings.real("value_float", 0)));
  const Floats values = settings.get("value_floats", Floats());
  return constant_kernel(settings.get("value", from_vector(values, {std::ssize(values)}).to(float32)));
}

Kernel constant_of_shape(Settings& settings) {
  return [value = constant_kernel(settings.get("value", zeros({})))](const Args& in) {
    return value(in)[0].reshape({}).expand(in.ints(0));
  };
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
      {"Gather", {"xs", gather_slices}},
      {"GatherElements", {"xs", gather_elements}},
      {"ScatterElements", {"xsx", scatter_elements}},
      {"Pad", {"x|sss", pad_around}},
      {"DepthToSpace", {"x", move_blocks<true>}},
      {"SpaceToDepth", {"x", move_blocks<false>}},
      {"Expand", {"xs", expand}},
      {"Tile", {"xs", tile}},
      {"Shape", {"s", shape_of}},
      {"Size", {"s", element_count}},
      {"Range", {"sss", range}},
      {"Constant", {"", constant}},
      {"ConstantOfShape", {"s", constant_of_shape}},
  };
}

}  // namespace tarn::onnx
