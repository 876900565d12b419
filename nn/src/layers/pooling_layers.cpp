#include <tarn/autograd/indexing.hpp>
#include <tarn/core/compiler.hpp>
#include <tarn/nn/pooling.hpp>

namespace tarn::nn {

Pool::Pool(Pooler pooler) : pooler_(std::move(pooler)) {}

TARN_DEFINE_SPECIAL_MEMBERS(Pool);

Tensor Pool::forward(const Tensor& x) const { return pooler_(x, pooler_.depends_on_mode() && is_training()); }

Shape Pool::output_shape(const Shape& input) const { return pooler_.output_shape(input); }

std::string Pool::describe() const { return pooler_.describe(); }

// tarn's own pooling layers differ only in their Pooler, so one can be assigned to another.
bool Pool::can_become(const Module& other) const {
  const auto is_bare = [](const Module& pool) { return pool.named_tensors().empty() && pool.children().empty(); };
  return typeid(*this) == typeid(other) || (is_bare(*this) && is_bare(other));
}

ValuesAndIndices PoolWithIndices::forward_with_indices(const Tensor& x) const {
  ValuesAndIndices result;
  result.values = call(x, [&](Tensor& y) {
    result = pooler_.with_indices(x, pooler_.depends_on_mode() && is_training());
    y = result.values;
  });
  return result;
}

SpatialPyramidPool2d::SpatialPyramidPool2d(const std::vector<Size>& levels, const SpatialPyramidOptions& options) {
  const char* name = "SpatialPyramidPool2d";
  check(!levels.empty(), name, ": needs at least one level");
  for (const Size& level : levels) {
    levels_.push_back((options.mode == PoolMode::max ? Pooler::adaptive_max : Pooler::adaptive_avg)(name, 2, level));
  }
  description_ = text(name, "(levels=[", joined(levels), "], mode=", options.mode == PoolMode::max ? "max)" : "avg)");
}

Tensor SpatialPyramidPool2d::forward(const Tensor& x) const {
  std::vector<Tensor> parts;
  for (const Pooler& level : levels_) parts.push_back(level(x).flatten(-3));
  return cat(parts, -1);
}

Shape SpatialPyramidPool2d::output_shape(const Shape& input) const {
  Index features = 0;
  for (const Pooler& level : levels_) {
    const Shape shape = level.output_shape(input);
    check(!TARN_ADD_OVERFLOWS(features, shape.sub(shape.size() - 3, shape.size()).numel(), &features), description_,
          ": the output size overflows 64 bits for input ", input);
  }
  return input.size() == 4 ? Shape{input[0], features} : Shape{features};
}

}  // namespace tarn::nn
