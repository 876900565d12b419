// What the checks of pond's steps share. Each tries its inputs from the smallest up, and stops at the first failure.
#pragma once

#include <tarn/tarn.hpp>

#include "../pond.hpp"

namespace checks {

using tarn::Index;
using tarn::Tensor;
using tarn::text;
using Tensors = std::vector<Tensor>;
using Inputs = std::vector<std::pair<std::string, Tensor>>;

/// Checks one function or idea, and prints `ok` if nothing in it fails.
void part(const std::string& name, const std::function<void()>& body);
/// Says what is tried next. A failure, an exception or a crash then shows this.
void trying(const std::string& call, const Inputs& inputs = {});

void expect(bool ok, const std::string& problem);
void expect_equal(const std::string& what, const std::string& yours, const std::string& right, const std::string& hint);
void expect_close(const std::string& what, const pond::Array& yours, const Tensor& right, const std::string& hint);

/// Compares an op's value and its gradients with tarn's, for each input contiguous and as a view.
void expect_op(const std::string& call, const Inputs& inputs,
               const std::function<pond::Tensor(const std::vector<pond::Tensor>&)>& yours,
               const std::function<Tensor(const Tensors&)>& right, const std::string& value_hint,
               const std::string& gradient_hint);
/// That an op on two parameters gets its result and their gradients from matmul_kernel.
void expect_three_products(const std::function<pond::Tensor()>& op);
/// That a new parameter has the shape, and random values of He's standard deviation for so many inputs.
void expect_random(const pond::Tensor& weight, const tarn::Shape& shape, double inputs);

/// Small whole numbers of both signs, with few repeats.
Tensor numbers(const tarn::Shape& shape, Index first = 0);
/// The same values in memory of their own, first contiguous and then with the axes reversed and with gaps.
Tensors layouts_of(const Tensor& x);
/// A copy with the same strides.
pond::Array to_pond(const Tensor& x);
Tensor to_tarn(const pond::Array& x);
inline pond::Shape to_pond(const tarn::Shape& shape) { return {shape.begin(), shape.end()}; }
inline std::string in_words(const pond::Shape& shape) { return '(' + tarn::joined(shape) + ')'; }

void tensor();
void broadcasting();
void tape();
void modules();
void optimizer();
void convolution();
void pooling();
void batch_norm();
void training();
void kernel();
void fashion();
void race();

}  // namespace checks
