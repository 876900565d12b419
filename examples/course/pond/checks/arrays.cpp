// Steps 1 and 2.
#include <tarn/autograd/ops/shared.hpp>

#include "compare.hpp"

namespace checks {
namespace {

const std::vector<tarn::Shape> small_shapes{{}, {1}, {3}, {2, 3}, {2, 3, 4}, {2, 1, 3, 2}};
const std::vector<std::pair<tarn::Shape, tarn::Shape>> broadcast_pairs{
    {{}, {}}, {{2}, {2}}, {{2}, {}}, {{1}, {2}}, {{2, 3}, {3}}, {{3}, {2, 3}}, {{2, 1}, {1, 3}}, {{2, 1, 3}, {4, 1}}};

void each_array(const std::function<void(const Tensor&)>& visit) {
  for (const tarn::Shape& shape : small_shapes) std::ranges::for_each(layouts_of(numbers(shape)), visit);
}

void expect_view(const pond::Array& view, const pond::Array& of) {
  expect(view.storage == of.storage, "The result must be a view, with the same `storage` as x.");
}

}  // namespace

void tensor() {
  part("numel and dense_strides", [] {
    for (const tarn::Shape& shape : small_shapes) {
      trying(text("the shape ", shape));
      expect_equal("numel", text(pond::numel(to_pond(shape))), text(shape.numel()), "A product starts at 1.");
      expect_equal("dense_strides", in_words(pond::dense_strides(to_pond(shape))), text(tarn::zeros(shape).strides()),
                   "A stride is the product of the sizes after its axis.");
    }
  });
  part("full", [] {
    for (const tarn::Shape& shape : small_shapes) {
      trying(text("full(", shape, ", 7)"));
      const pond::Array x = pond::full(to_pond(shape), 7);
      expect(x.storage != nullptr && x.data == x.storage.get(), "`storage` must own the memory that `data` points at.");
      expect_close("array", x, tarn::full(shape, 7, tarn::float32),
                   "Fill all numel(shape) elements, and set the strides.");
    }
  });
  part("at", [] {
    each_array([](const Tensor& x) {
      const pond::Array own = to_pond(x);
      pond::Shape last = own.shape;
      for (Index& place : last) --place;
      trying("at(x, " + in_words(last) + ')', {{"x", x}});
      expect_equal("element", text(pond::at(own, last)), text(x.flatten()[-1].item<float>()),
                   "Add up position * stride for each axis.");
    });
  });
  part("permute", [] {
    for (const tarn::Shape& axes : {tarn::Shape{1, 0}, {0, 2, 1}, {2, 0, 1}}) {
      const Tensor x = numbers(tarn::Shape{2, 3, 4}.sub(0, axes.size()));
      trying(text("permute(x, ", axes, ')'), {{"x", x}});
      const pond::Array own = to_pond(x), view = pond::permute(own, to_pond(axes));
      expect_close("view", view, x.permute(axes),
                   "Axis i of the view takes the size and the stride of x's axis axes[i].");
      expect_view(view, own);
    }
  });
  part("slice", [] {
    for (const auto& [axis, start, count, step] :
         {std::array<Index, 4>{0, 0, 1, 1}, {0, 1, 1, 1}, {1, 1, 2, 1}, {1, 1, 2, 2}}) {
      for (const Tensor& x : layouts_of(numbers({2, 4}))) {
        trying(text("slice(x, axis ", axis, ", start ", start, ", count ", count, ", step ", step, ')'), {{"x", x}});
        const pond::Array own = to_pond(x), view = pond::slice(own, axis, start, count, step);
        expect_close("view", view, x.slice(axis, start, start + count * step, step),
                     "Move `data` by `start` times the axis's stride. Then multiply that stride by `step`.");
        expect_view(view, own);
      }
    }
  });
  part("add_into", [] {
    each_array([](const Tensor& from) {
      for (const Tensor& to : layouts_of(numbers(from.shape(), 2))) {
        trying("add_into(to, from)", {{"to", to}, {"from", from}});
        const pond::Array own = to_pond(to);
        pond::add_into(own, to_pond(from));
        expect_close("`to` afterwards", own, to + from,
                     "Add with +=. Each of the two arrays steps by its own strides.");
      }
    });
  });
  part("contiguous and reshape", [] {
    each_array([](const Tensor& x) {
      const pond::Array own = to_pond(x);
      trying("contiguous(x)", {{"x", x}});
      const pond::Array dense = pond::contiguous(own);
      expect_close("result", dense, x, "The values stay the same.");
      expect_equal("strides", in_words(dense.strides), text(tarn::zeros(x.shape()).strides()),
                   "Copy into a new array.");
      if (own.strides == dense.strides) expect_view(dense, own);
      trying(text("reshape(x, (", x.numel(), ", 1))"), {{"x", x}});
      expect_close("result", pond::reshape(own, {x.numel(), 1}), x.reshape({-1, 1}),
                   "New strides are right only for a contiguous array.");
    });
  });
}

void broadcasting() {
  part("broadcast_shapes", [] {
    for (const auto& [a, b] : broadcast_pairs) {
      trying(text("broadcast_shapes(", a, ", ", b, ')'));
      expect_equal("shape", in_words(pond::broadcast_shapes(to_pond(a), to_pond(b))),
                   text((numbers(a) + numbers(b)).shape()),
                   "Count the axes from the end. Either shape may be the longer one, and either may have the 1.");
    }
    trying("broadcast_shapes((2, 3), (2))");
    try {
      expect_equal("result", in_words(pond::broadcast_shapes({2, 3}, {2})), "std::invalid_argument",
                   "The 3 meets the 2, so throw.");
    } catch (const std::invalid_argument&) {
      trying("");
    }
  });
  part("expand and sum_to", [] {
    for (const auto& [a, b] : broadcast_pairs) {
      const Tensor whole = numbers(a) + numbers(b);
      for (const Tensor& x : layouts_of(numbers(b))) {
        trying(text("expand(x, ", whole.shape(), ')'), {{"x", x}});
        const pond::Array own = to_pond(x), view = pond::expand(own, to_pond(whole.shape()));
        expect_close("view", view, x.expand(whole.shape()),
                     "A repeated axis has stride 0. The others keep x's strides.");
        expect_view(view, own);
      }
      trying(text("sum_to(x, ", b, ')'), {{"x", whole}});
      expect_close("sums", pond::sum_to(to_pond(whole), to_pond(b)), tarn::ops::sum_to(whole, b),
                   "Expand zeros of that shape to x's, and add x into them.");
    }
  });
  part("map", [] {
    each_array([](const Tensor& x) {
      trying("map(x, square)", {{"x", x}});
      const pond::Array own = to_pond(x);
      expect_close("result", pond::map(own, [](float value) { return value * value; }), x * x,
                   "x may be a view with any strides.");
      expect_close("x afterwards", own, x, "Write into a new array. `contiguous` may return x itself.");
    });
  });
  part("+ - * /", [] {
    for (const auto& [first, second] : broadcast_pairs) {
      for (const Tensor& a : layouts_of(numbers(first))) {
        const Tensor b = numbers(second, 3) + 0.5;
        const pond::Array left = to_pond(a), right = to_pond(b);
        trying("arithmetic on a and b", {{"a", a}, {"b", b}});
        expect_close("a - b", left - right, a - b,
                     "Expand both to broadcast_shapes(a.shape, b.shape), and keep them in order.");
        expect_close("a / b", left / right, a / b, "Neither a nor b may have been changed by a - b.");
      }
    }
  });
  part("plain_matmul", [] {
    for (const auto& [rows, depth, columns] : {std::array<Index, 3>{1, 1, 1}, {1, 2, 1}, {2, 1, 3}, {2, 3, 4}}) {
      for (const Tensor& a : layouts_of(numbers({rows, depth}))) {
        for (const Tensor& b : layouts_of(numbers({depth, columns}, 3) / 4)) {
          trying("plain_matmul(a, b)", {{"a", a}, {"b", b}});
          expect_close("product", pond::plain_matmul(to_pond(a), to_pond(b)), matmul(a, b),
                       "a[i][k] is a.data[i * a.strides[0] + k * a.strides[1]]. Sum in a float.");
        }
      }
    }
  });
}

}  // namespace checks
