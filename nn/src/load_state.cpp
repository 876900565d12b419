#include <tarn/nn/module.hpp>

#include <set>

namespace tarn::nn {
namespace {

// PyTorch's DataParallel and torch.compile wrap a model, and so put a prefix on each of its keys.
TensorMap without_wrappers(TensorMap state, const TensorMap& own) {
  for (const std::string_view prefix : {"module.", "_orig_mod.", "module."}) {
    const auto wrapped = [&](const auto& entry) {
      return entry.first.starts_with(prefix) && !own.contains(entry.first);
    };
    if (!std::all_of(state.begin(), state.end(), wrapped)) continue;
    TensorMap bare;
    for (const auto& [key, tensor] : state) bare[key.substr(prefix.size())] = tensor;
    state = bare;
  }
  return state;
}

}  // namespace

LoadReport Module::load_state_dict(const TensorMap& state, const LoadOptions& options) {
  const TensorMap own = state_dict();
  const TensorMap given = without_wrappers(state, own);
  // A file may have a tied tensor under just one of its keys.
  std::map<std::string, const Array*> tensor_of;
  std::set<const Array*> covered;
  for (const auto& [key, tensor] : named_tensors()) {
    tensor_of[key] = &tensor.array();
    if (given.contains(key) && given.at(key).defined()) covered.insert(&tensor.array());
  }
  LoadReport report;
  std::vector<std::pair<Array, Array>> copies;
  for (const auto& [key, target] : own) {
    const auto found = given.find(key);
    if (found == given.end() || !found->second.defined()) {
      if (!key.ends_with("num_batches_tracked") && !covered.contains(tensor_of[key])) report.missing.push_back(key);
    } else if (found->second.shape() != target.shape()) {
      report.misshapen.push_back(text(key, " is ", found->second.shape(), " but the model's is ", target.shape()));
    } else {
      copies.emplace_back(target.array(), found->second.array());
    }
  }
  for (const auto& entry : given) {
    if (!own.contains(entry.first)) report.unexpected.push_back(entry.first);
  }
  const bool fits = report.missing.empty() && report.unexpected.empty() && report.misshapen.empty();
  check(fits || !options.strict, "load_state_dict: the state does not fit the model; ", report);
  for (const auto& [target, source] : copies) target.copy_from(source);
  return report;
}

std::ostream& operator<<(std::ostream& out, const LoadReport& report) {
  std::string all;
  const auto list = [&](const char* title, const std::vector<std::string>& keys) {
    for (const std::string& key : keys)
      all += &key == keys.data() ? text(all.empty() ? "" : "; ", title, ": ", key) : ", " + key;
  };
  list("missing", report.missing);
  list("unexpected", report.unexpected);
  list("wrong shape", report.misshapen);
  return out << (all.empty() ? "all keys matched" : all);
}

}  // namespace tarn::nn
