#include "first_values.hpp"

#include <tarn/autograd/math.hpp>
#include <tarn/core/random.hpp>
#include <tarn/nn/module.hpp>

#include <deque>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

namespace tarn::nn {
namespace {

struct Filling {
  Tensor values() const { return Tensor(draw.values()) * scale + shift; }

  std::weak_ptr<core::Storage> storage;
  core::Draw draw;
  double scale, shift;
  std::thread::id thread = std::this_thread::get_id();
};

constexpr std::size_t most_fillings = 4096;
std::mutex fillings_mutex;

// The latest come first. Never destroyed, as a static model may be made at any time.
std::deque<Filling>& fillings() {
  static auto* const latest = new std::deque<Filling>;
  return *latest;
}

// A filling of one of a call's arguments.
struct Owned {
  Filling* entry;
  Filling filling;
  Tensor tensor;
  std::size_t argument;
};

// Whether a tensor may have been worked out from a weight, and would go stale if that were drawn again.
bool may_be_derived(const Tensor& tensor) { return !((tensor == 0) | (tensor == 1)).all().item<bool>(); }

// Whether a tensor still has a filling's values, or zeros where those were set afterwards.
bool is_untouched(const Owned& owned) {
  return ((owned.tensor == owned.filling.values()) | (owned.tensor == 0)).all().item<bool>();
}

// Whether all that the arguments' constructors have done can be done again with other numbers.
bool can_draw_again(const std::vector<const Module*>& arguments, const std::vector<Owned>& drawn) {
  std::map<const Array*, const Owned*> last_fillings;  // Copies of a tensor share one Array.
  std::set<std::size_t> drawing;
  for (const Owned& owned : drawn) {
    last_fillings[&owned.tensor.array()] = &owned;
    drawing.insert(owned.argument);
  }
  for (const std::size_t i : drawing) {
    for (const auto& [key, module] : arguments[i]->named_modules()) {
      const NamedTensors tensors = module->named_tensors();
      for (const auto& [name, tensor] : tensors) {
        const bool is_own = name.find('.') == std::string::npos;
        if (!is_own) continue;
        const auto last = last_fillings.find(&tensor.array());
        const bool was_drawn = last != last_fillings.end();
        if (was_drawn && !is_untouched(*last->second)) return false;
        // A module's only tensor has no other to be derived from.
        if (!was_drawn && tensors.size() > 1 && may_be_derived(tensor)) return false;
      }
    }
  }
  return true;
}

// This thread's latest fillings, as far back as they are those of the arguments and nothing else drew between them.
std::vector<Owned> fillings_of(const std::vector<const Module*>& arguments) {
  std::map<const core::Storage*, std::pair<Tensor, std::size_t>> owners;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (const auto& [key, tensor] : arguments[i]->named_tensors())
      owners.insert({tensor.array().storage().get(), {tensor, i}});
  }
  std::vector<Owned> found;
  RandomState end = random_state();
  for (Filling& filling : fillings()) {
    if (filling.thread != std::this_thread::get_id()) continue;
    const core::Draw& draw = filling.draw;
    const auto owner = owners.find(filling.storage.lock().get());
    const bool adjoins =
        draw.start.seed == end.seed && draw.start.position + static_cast<std::uint64_t>(draw.length()) == end.position;
    if (!adjoins || owner == owners.end() || owner->second.first.shape() != draw.shape) break;
    found.push_back({&filling, filling, owner->second.first, owner->second.second});
    end = draw.start;
  }
  std::reverse(found.begin(), found.end());
  return found;
}

}  // namespace

Tensor fill_at_random(const Tensor& tensor, bool is_normal, double scale, double shift) {
  const Filling filling{tensor.array().storage(), core::Draw::reserve(is_normal, tensor.shape(), tensor.dtype()), scale,
                        shift};
  tensor.detach().copy_(filling.values());
  const std::lock_guard lock(fillings_mutex);
  fillings().push_front(filling);
  if (fillings().size() > most_fillings) fillings().pop_back();
  return tensor;
}

}  // namespace tarn::nn

void tarn::detail::draw_in_order(std::initializer_list<const nn::Module*> arguments) {
  std::vector<const nn::Module*> made_here;
  for (const nn::Module* module : arguments) {
    if (module != nullptr && module->is_original_) made_here.push_back(module);
  }
  if (made_here.size() < 2) return;
  const std::lock_guard lock(nn::fillings_mutex);
  const std::vector<nn::Owned> as_drawn = nn::fillings_of(made_here);
  std::vector<std::size_t> order(as_drawn.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(as_drawn[i].argument, i); });
  if (std::ranges::is_sorted(order) || !nn::can_draw_again(made_here, as_drawn)) return;

  RandomState position = as_drawn[0].filling.draw.start;
  for (std::size_t turn = 0; turn < order.size(); ++turn) {
    const nn::Owned& old = as_drawn[order[turn]];
    nn::Filling& anew = *as_drawn[turn].entry = old.filling;
    anew.draw.start = position;
    position.position += static_cast<std::uint64_t>(anew.draw.length());
    // What has been overwritten since, as a row of zeros for padding is, stays.
    const Tensor weight = old.tensor.detach();
    weight.copy_(where(weight == old.filling.values(), anew.values(), weight));
  }
}
