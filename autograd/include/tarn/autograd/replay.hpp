// What `nn::compile` stands on: checked replay. The function runs in every call, but its ops only note themselves. If
// they are the ops that an earlier call noted, the plan that was made for those runs. docs/compile.md has more.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/parallel.hpp>

#include <span>
#include <string>
#include <utility>

namespace tarn::graph {

/// All that a function's result depends on, but for its argument. It is empty if that is not known.
using State = std::vector<std::uint64_t>;

/// The plans of one function. Many threads may use it at once.
class Plans {
 public:
  /// So many are kept for each piece of a call.
  static constexpr Index most = 16;

  /// A graph runs op by op the first `wait` times that it is seen.
  explicit Plans(Index wait);
  Plans(const Plans&) = delete;
  Plans& operator=(const Plans&) = delete;
  ~Plans();

  /// Does what the function does. The arguments are its data, as opposed to its weights.
  void run(std::span<const Tensor> arguments, core::Callback<> function, const State& state = {});
  /// To note the ops takes about a microsecond each, which shows in a small network's prediction. So a function that
  /// does nothing but ops on x, and has been run with this state, need not run again. Undefined if there was none.
  Tensor repeat(const Tensor& x, const State& state);

  /// Why the last call was not one graph, or empty.
  std::string first_break() const;
  /// What the last call ran, an op a line.
  std::string describe() const;
  /// The number of plans.
  Index size() const;
  /// Forgets them, and frees their memory.
  void clear();

 private:
  class Cache;
  std::unique_ptr<Cache> cache_;
};

/// A named place in a tree, such as a layer's.
struct Scope {
  /// The names from the root down, with dots between them.
  std::string key() const;
  /// The top of its tree.
  const Scope* root() const { return upwards().back(); }
  /// Itself, its parent, and so on.
  std::vector<const Scope*> upwards() const;

  std::weak_ptr<const Scope> parent{};
  std::string name{};
};

/// While one exists, the ops that this thread notes belong to the given layer.
class InLayer {
 public:
  [[nodiscard]] explicit InLayer(std::shared_ptr<const Scope> layer);
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;
  ~InLayer();

  /// That of the innermost one, or null.
  static std::shared_ptr<const Scope> current();

 private:
  std::shared_ptr<const Scope> layer_;
  const InLayer* outer_;
};

/// Whether this thread's ops are noted, to run later.
bool is_capturing();

}  // namespace tarn::graph
