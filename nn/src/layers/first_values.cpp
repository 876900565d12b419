// C++ may make a call's arguments in any order. So each random filling of a weight is remembered for a while, and a
// container draws those of its arguments again if they were not made from left to right.
#include <tarn/autograd/math.hpp>
#include <tarn/core/random.hpp>
#include <tarn/nn/init.hpp>
#include <tarn/nn/module.hpp>

#include <deque>
#include <mutex>
#include <thread>

namespace tarn::nn {
namespace {

struct Filling {
  Tensor values() const { return Tensor(draw.values()) * scale + shift; }
  RandomState end() const { return {draw.start.seed, draw.start.position + static_cast<std::uint64_t>(draw.length())}; }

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

Tensor fill_at_random(const Tensor& tensor, bool is_normal, double scale, double shift) {
  const core::Draw draw = core::Draw::reserve(is_normal, tensor.shape(), tensor.dtype());
  const Filling filling{tensor.array().storage(), draw, scale, shift};
  tensor.detach().copy_(filling.values());
  const std::lock_guard lock(fillings_mutex);
  fillings().push_front(filling);
  if (fillings().size() > most_fillings) fillings().pop_back();
  return tensor;
}

// A filling of a tensor of one of a call's arguments.
struct Drawn {
  Filling filling;
  Tensor tensor;
  std::size_t argument;
  Filling* place;  // Where it is remembered.
};

// This thread's latest fillings, oldest first, as far back as they are the arguments' and nothing else drew between.
std::deque<Drawn> fillings_of(const std::vector<const Module*>& arguments) {
  std::map<const core::Storage*, std::pair<Tensor, std::size_t>> owners;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (const auto& [key, tensor] : arguments[i]->named_tensors())
      owners.insert({tensor.array().storage().get(), {tensor, i}});
  }
  std::deque<Drawn> found;
  for (Filling& filling : fillings()) {
    if (filling.thread != std::this_thread::get_id()) continue;
    const RandomState next = found.empty() ? random_state() : found.front().filling.draw.start;
    const auto owner = owners.find(filling.storage.lock().get());
    if (owner == owners.end() || filling.end().seed != next.seed || filling.end().position != next.position) break;
    const auto& [tensor, argument] = owner->second;
    if (tensor.shape() != filling.draw.shape) break;
    found.push_front({filling, tensor, argument, &filling});
  }
  return found;
}

bool holds_only(const Tensor& tensor, const Operand& values) {
  return ((tensor == values) | (tensor == 0)).all().item<bool>();
}

// Whether all that an argument's constructor has done can be done again with other numbers. A weight that was drawn
// must be as it was, but for zeros. Any other tensor may have been worked out from one, unless it is zeros and ones or
// its module's only tensor.
bool can_draw_again(const Module& argument, const std::map<const Array*, const Filling*>& last_fillings) {
  for (const auto& [key, module] : argument.named_modules()) {
    const NamedTensors tensors = module->named_tensors();
    for (const auto& [name, tensor] : tensors) {
      if (name.find('.') != std::string::npos) continue;  // It is a child's.
      const auto last = last_fillings.find(&tensor.array());
      const bool is_safe = last != last_fillings.end() ? holds_only(tensor, last->second->values())
                                                       : tensors.size() == 1 || holds_only(tensor, 1);
      if (!is_safe) return false;
    }
  }
  return true;
}

void draw_from_left_to_right(const std::vector<const Module*>& arguments) {
  const std::lock_guard lock(fillings_mutex);
  const std::deque<Drawn> as_drawn = fillings_of(arguments);
  if (std::ranges::is_sorted(as_drawn, {}, &Drawn::argument)) return;
  std::map<const Array*, const Filling*> last_fillings;  // Copies of a tensor share one Array.
  std::map<std::size_t, std::vector<const Drawn*>> by_argument;
  for (const Drawn& drawn : as_drawn) {
    last_fillings[&drawn.tensor.array()] = &drawn.filling;
    by_argument[drawn.argument].push_back(&drawn);
  }
  for (const auto& [argument, its_own] : by_argument) {
    if (!can_draw_again(*arguments[argument], last_fillings)) return;
  }
  RandomState position = as_drawn[0].filling.draw.start;
  auto turn = as_drawn.begin();
  for (const auto& [argument, its_own] : by_argument) {
    for (const Drawn* old : its_own) {
      Filling& anew = *(turn++)->place = old->filling;
      anew.draw.start = position;
      position = anew.end();
      // What has been overwritten since, as a row of zeros for padding is, stays.
      const Tensor weight = old->tensor.detach();
      weight.copy_(where(weight == old->filling.values(), anew.values(), weight));
    }
  }
}

}  // namespace

Tensor init::uniform_(const Tensor& tensor, double low, double high) {
  check(low <= high, "uniform_: needs low <= high, got ", low, " and ", high);
  return fill_at_random(tensor, false, high - low, low);
}

Tensor init::normal_(const Tensor& tensor, double mean, double std) {
  check(std >= 0, "normal_: std must not be negative, got ", std);
  return fill_at_random(tensor, true, std, mean);
}

}  // namespace tarn::nn

void tarn::detail::draw_in_order(std::initializer_list<const nn::Module*> arguments) {
  std::vector<const nn::Module*> made_here;
  for (const nn::Module* module : arguments) {
    if (module != nullptr && module->is_original_) made_here.push_back(module);
  }
  if (made_here.size() > 1) nn::draw_from_left_to_right(made_here);
}
