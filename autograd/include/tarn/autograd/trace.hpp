// What `nn::compile` stands on: a function of one tensor, run once and kept as a list of ops.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <functional>
#include <string>
#include <utility>

namespace tarn::graph {

class Trace {
 public:
  using Function = std::function<Tensor(const Tensor&)>;

  /// Runs `function` on `x`. `result` gets what a replay gives, or what the function gave if there can be none. It
  /// is compared with the `earlier` trace, if there is one, which must fit `x`.
  Trace(const Function& function, const Tensor& x, Tensor& result, const Trace* earlier);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Whether the input, the tensors that the function reached and this thread's settings are of the kind they were.
  bool fits(const Tensor& x) const;
  /// Why it cannot be replayed, or empty.
  const std::string& refusal() const;
  /// Whether both could be replayed, but had other ops or constants, or gave other bits.
  bool differs_from_earlier() const;
  /// The replay, for an input that fits. Many threads may call it at once.
  Tensor operator()(const Tensor& x) const;
  /// What a replay runs, an op a line.
  std::string describe() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// While one exists, the ops that this thread traces belong to the layer with this key.
class InLayer {
 public:
  [[nodiscard]] explicit InLayer(std::string key) : key_(std::move(key)), outer_(std::exchange(innermost(), this)) {}
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;
  ~InLayer() { innermost() = outer_; }

  /// That of the innermost one, or empty.
  static std::string key() { return innermost() == nullptr ? "" : innermost()->key_; }

 private:
  static const InLayer*& innermost();

  std::string key_;
  const InLayer* outer_;
};

}  // namespace tarn::graph
