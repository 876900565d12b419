// Keeps a model's traces, each with what it takes for granted about the modules.
#include <tarn/autograd/slot.hpp>
#include <tarn/autograd/trace.hpp>
#include <tarn/nn/compile.hpp>

#include <list>
#include <mutex>
#include <set>

#include "identity.hpp"

namespace tarn::nn {

// The state of some modules at one time.
class Assumptions {
 public:
  void add(const Module& module) {
    const auto& identity = module.identity_;
    if (seen_.insert(identity).second)
      modules_.push_back({identity, identity->revision, identity->training, identity->is_hooked()});
    for (const Module::Member& member : module.members_) {
      if (seen_.insert(member.slot).second) members_.push_back({member.slot, address_of(member.slot->value())});
    }
  }

  // Modules that `forward` made for itself say nothing about the next call.
  void drop_temporaries() {
    std::erase_if(modules_, [](const ModuleState& state) { return state.identity.expired(); });
    std::erase_if(members_, [](const MemberState& state) { return state.slot.expired(); });
    seen_.clear();
  }

  void drop_members() { members_.clear(); }

  bool hold() const {
    const auto module_holds = [](const ModuleState& state) {
      const auto now = state.identity.lock();
      return now != nullptr && now->revision == state.revision && now->training == state.training &&
             now->is_hooked() == state.hooked;
    };
    const auto member_holds = [](const MemberState& state) {
      const auto now = state.slot.lock();
      return now != nullptr && address_of(now->value()) == state.tensor;
    };
    return std::all_of(modules_.begin(), modules_.end(), module_holds) &&
           std::all_of(members_.begin(), members_.end(), member_holds);
  }

 private:
  struct ModuleState {
    std::weak_ptr<const Module::Identity> identity;
    std::uint64_t revision;
    bool training, hooked;
  };
  struct MemberState {
    std::weak_ptr<const detail::Slot> slot;
    const Array* tensor;  // The trace keeps the address of each tensor that it uses from being given to another.
  };

  static const Array* address_of(const Tensor& tensor) { return tensor.defined() ? &tensor.array() : nullptr; }

  std::vector<ModuleState> modules_;
  std::vector<MemberState> members_;
  std::set<std::weak_ptr<const void>, std::owner_less<>> seen_;
};

class Compiled::Cache {
 public:
  // What the traces of one kind of call have shown.
  struct Verdict {
    std::shared_ptr<const graph::Trace> trace;  // The latest.
    Index agreeing = 0;                         // How many in a row came to the same.
    bool is_fickle = false;                     // Two gave different graphs.

    bool is_refused() const { return is_fickle || !trace->refusal().empty(); }
    // A first call may fill a cache of the model's own, so a refusal counts only when it comes again.
    bool is_final(Index checks) const {
      return trace != nullptr && (is_fickle || agreeing > (is_refused() ? 1 : checks));
    }
    Verdict after(const std::shared_ptr<const graph::Trace>& next) const {
      if (trace == nullptr || trace->refusal().empty() != next->refusal().empty()) return {next, 1};
      return {next, agreeing + 1, next->differs_from_earlier()};
    }
  };
  struct Entry {
    Verdict verdict;
    Assumptions assumptions;
  };

  Verdict find(const Tensor& x) {
    const std::lock_guard lock(mutex);
    const auto found = position(x);
    if (found == entries.end()) return {};
    entries.splice(entries.begin(), entries, found);
    bypassed = nullptr;
    return found->verdict;
  }

  void keep(const Tensor& x, Entry entry) {
    const std::lock_guard lock(mutex);
    if (const auto old = position(x); old != entries.end()) entries.erase(old);
    entries.push_front(std::move(entry));
    if (std::ssize(entries) > most_graphs) entries.pop_back();
    bypassed = nullptr;
  }

  std::mutex mutex;
  std::list<Entry> entries;        // The last call's comes first,
  const char* bypassed = nullptr;  // unless it had none, for this reason.

 private:
  std::list<Entry>::iterator position(const Tensor& x) {
    return std::find_if(entries.begin(), entries.end(),
                        [&](const Entry& entry) { return entry.verdict.trace->fits(x) && entry.assumptions.hold(); });
  }
};

// The model is a child, under PyTorch's name for it, but keeps its own place in any tree.
Compiled::Compiled(const Layer& model, const CompileOptions& options)
    : model_(&model), options_(options), cache_(std::make_shared<Cache>()) {
  check(options.checks >= 0, "compile: checks must not be negative, got ", options.checks);
  names_["_orig_mod"] = 0;
  children_.emplace_back("_orig_mod", std::shared_ptr<Module>(std::shared_ptr<Module>(), const_cast<Layer*>(&model)));
}

TARN_DEFINE_SPECIAL_MEMBERS(Compiled);

Tensor Compiled::forward(const Tensor& x) const {
  // Within another trace, the model's ops belong to that one.
  if (Witness::current != nullptr || Rehearsal::current() != nullptr || !x.defined()) return (*model_)(x);
  if (core::modes().detect_anomaly) {
    std::unique_lock lock(cache_->mutex);
    cache_->bypassed = "a DetectAnomaly wants to see each op";
    lock.unlock();
    return (*model_)(x);
  }
  const Cache::Verdict verdict = cache_->find(x);
  if (verdict.is_final(options_.checks)) return verdict.is_refused() ? (*model_)(x) : (*verdict.trace)(x);

  Assumptions assumptions;
  for (const auto& [key, module] : model_->named_modules()) assumptions.add(*module);
  const auto watched = [&](const Tensor& input) {
    const Witness witness([&](const Module& module) { assumptions.add(module); });
    return (*model_)(input);
  };
  Tensor y;
  const auto trace = std::make_shared<const graph::Trace>(watched, x, y, verdict.trace.get());
  assumptions.drop_temporaries();
  if (!trace->refusal().empty()) assumptions.drop_members();  // An eager forward may assign to them in each call.
  cache_->keep(x, {verdict.after(trace), std::move(assumptions)});
  return y;
}

Shape Compiled::output_shape(const Shape& input) const { return model_->output_shape(input); }

std::string Compiled::why_eager() const {
  const std::lock_guard lock(cache_->mutex);
  if (cache_->bypassed != nullptr) return cache_->bypassed;
  if (cache_->entries.empty()) return "";
  const Cache::Verdict& verdict = cache_->entries.front().verdict;
  return verdict.is_fickle ? "forward does not do the same in each call" : verdict.trace->refusal();
}

std::string Compiled::graph() const {
  const std::lock_guard lock(cache_->mutex);
  if (cache_->bypassed != nullptr || cache_->entries.empty()) return "";
  const Cache::Verdict& verdict = cache_->entries.front().verdict;
  return verdict.is_refused() ? "" : verdict.trace->describe();
}

Index Compiled::graph_count() const {
  const std::lock_guard lock(cache_->mutex);
  return std::ssize(cache_->entries);
}

void Compiled::reset() const {
  const std::lock_guard lock(cache_->mutex);
  cache_->entries.clear();
}

}  // namespace tarn::nn
