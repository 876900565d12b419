// C++ cannot list a struct's members, so a model cannot know of a layer that was not given to `add`. Each parameter
// therefore has a note, and `backward` throws if it reaches one whose note shows that it was forgotten: either the
// last model to use it does not list it, or nobody has ever asked for it while another model is being trained.
#pragma once

#include <tarn/autograd/replay.hpp>

#include <mutex>
#include <span>
#include <typeinfo>

namespace tarn::detail {

/// The note on a parameter.
struct Owner {
  Owner(std::string key, std::weak_ptr<const graph::Scope> maker, const std::type_info& its_class)
      : name(std::move(key)), module(std::move(maker)), type(&its_class) {}

  /// What an error says of the parameter, if it is one of `layer`.
  std::string complaint(const Shape& shape, const std::string& layer) const;

  std::string name;
  std::weak_ptr<const graph::Scope> module;  ///< That which made it, if it was not assigned later,
  const std::type_info* type;                ///< and the class of that.
  std::atomic<bool> is_claimed = false, is_trained = false;
  std::atomic<std::uint64_t> listed_by = 0;  ///< Stands for the last model that used it, if that lists it.
  std::weak_ptr<const std::string> fault;    ///< If it does not, that model keeps this text.
};

/// Guards each `fault`, as many threads may call one model.
inline std::mutex faults_mutex;

/// Gives a leaf that requires a gradient its note, unless it has one.
void note_owner(const Tensor& parameter, const std::string& name,
                const std::shared_ptr<const graph::Scope>& module = {}, const std::type_info& type = typeid(void));
/// Says that the program knows of it, and perhaps that it has asked for it to train it.
void note_claimed(const Tensor& parameter, bool to_train = false);
/// Counts the times that any model has lost a parameter or a child, which outdate each `listed_by`.
std::atomic<std::uint64_t>& changes_of_models();
/// Whether a parameter's node collects no gradient now.
bool is_frozen(const Node& leaf);

/// A model that is running, and is told of each unfrozen parameter that an op uses.
class RunningModel {
 public:
  /// This thread's, or null.
  static RunningModel*& current();
  /// Tells that one of an op's inputs.
  static void report(std::span<const Tensor> inputs);

 protected:
  ~RunningModel() = default;
  virtual void used(const Tensor& parameter, Owner& owner) = 0;
};

/// The name of a class, without its namespaces.
std::string class_name(const std::type_info& type);

/// The part of an error that says how to mend a forgotten layer.
constexpr const char* how_to_add =
    "; register the layer with add, as in `nn::Linear& fc = add(\"fc\", nn::Linear(4, 2));`, and keep the &. If it is "
    "outside on purpose, as a teacher is, ";

}  // namespace tarn::detail
