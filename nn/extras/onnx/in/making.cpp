// Operators that make a tensor from a shape or from nothing, and those that tell a shape.
#include "operators.hpp"

namespace tarn::onnx {
namespace {

Kernel shape_of(Settings& settings) {
  return [start = settings.integer("start", 0), end = settings.integer("end", max_rank)](const Args& in) {
    const Shape shape = in.shape_in_file();
    return tensor_of({shape.begin(), shape.end()}).slice(0, start, end);
  };
}

Kernel element_count(Settings&) {
  return [](const Args& in) { return tensor(in.shape_in_file().numel()); };
}

Kernel range(Settings& settings) {
  settings.accept({"stash_type"});
  return [](const Args& in) {
    const double count = (in.number(1, 0) - in.number(0, 0)) / in.number(2, 1);
    in.check_room({count > 0 ? static_cast<Index>(std::min(count, 1e18)) : 0});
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
  if (settings.has("value_float")) return constant_kernel(full({}, settings.real("value_float", 0), float32));
  const Floats values = settings.get("value_floats", Floats());
  return constant_kernel(settings.get("value", from_vector(values, {std::ssize(values)}).to(float32)));
}

Kernel constant_of_shape(Settings& settings) {
  return [value = constant_kernel(settings.get("value", zeros({})))](const Args& in) {
    return value(in)[0].reshape({}).expand(in.ints(0));
  };
}

// The attribute `dtype`. Without it, the input's counts.
std::optional<DType> wanted_dtype(Settings& settings) {
  if (!settings.has("dtype")) return {};
  const std::optional<core::StoredType> type = stored_type(settings.integer("dtype", 0));
  settings.refuse_unless(type.has_value(), text("dtype=", settings.integer("dtype", 0)));
  return type ? widened(*type) : float32;
}

Kernel eye_like(Settings& settings) {
  return [dtype = wanted_dtype(settings), diagonal = settings.integer("k", 0)](const Args& in) {
    const Shape& shape = in[0].shape();
    check(shape.size() == 2, "the input must be a matrix, got shape ", shape);
    return (positions_along(shape, 1) - positions_along(shape, 0) == diagonal).to(dtype.value_or(in[0].dtype()));
  };
}

// The numbers come from tarn's stream, since each runtime makes others of a seed.
Kernel random_values(Settings& settings) {
  settings.accept({"seed"});
  const bool is_normal = settings.node.op.starts_with("RandomNormal");
  const double offset = settings.real(is_normal ? "mean" : "low", 0);
  const double spread = is_normal ? settings.real("scale", 1) : settings.real("high", 1) - offset;
  return [=, dtype = wanted_dtype(settings), listed = settings.ints("shape")](const Args& in) {
    const Shape shape = in[0].defined() ? in[0].shape() : Shape(listed);
    const DType type = dtype.value_or(in[0].defined() ? in[0].dtype() : float32);
    in.check_room(shape);
    return (is_normal ? randn(shape, type) : rand(shape, type)) * spread + offset;
  };
}

Kernel random_classes(Settings& settings) {
  settings.accept({"seed", "dtype"});
  return [count = settings.within("sample_size", 1, 1)](const Args& in) {
    in.check_room({in[0].size(0), count});
    return multinomial(softmax(in[0], -1), count, true);
  };
}

}  // namespace

Operators making_operators() {
  return {
      {"Shape", {"s", shape_of}},
      {"Size", {"s", element_count}},
      {"Range", {"sss", range}},
      {"Constant", {"", constant}},
      {"ConstantOfShape", {"s", constant_of_shape}},
      {"EyeLike", {"s", eye_like}},
      {"RandomUniform", {"", random_values}},
      {"RandomNormal", {"", random_values}},
      {"RandomUniformLike", {"s", random_values}},
      {"RandomNormalLike", {"s", random_values}},
      {"Multinomial", {"s", random_classes}},
  };
}

}  // namespace tarn::onnx
