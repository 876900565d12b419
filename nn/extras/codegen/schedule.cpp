// It goes from the outputs back to the input, so that when a symbol's turn comes, all requests for it are known. One
// rule then does all fusing: a symbol is computed where it is needed, unless that would compute an element twice.
#include "schedule.hpp"

#include <tarn/core/stored.hpp>

namespace tarn::codegen {
namespace {

// A longer chain would make an unreadable line, and deep recursion.
constexpr int longest_chain = 64;
constexpr std::size_t most_copies = 256;
// Frames of a sound overlap, and to normalise a sample again for each is cheaper than to keep a copy of them all.
constexpr double most_normalizations = 8;

// The part of a symbol that is in memory at one time: all of it, or what one trip of a loop needs.
struct Region {
  Step* step = nullptr;  // Null for all of it.
  Position at;
  std::vector<bool> is_fixed;
  Shape shape;
};

Region whole_of(const Symbol& symbol) {
  const auto rank = static_cast<std::size_t>(symbol.rank());
  return {nullptr, Position(rank), std::vector<bool>(rank), symbol.shape};
}

bool has_right_lanes(const Symbol& symbol, const Request& request) {
  for (int axis = 0; axis < symbol.rank(); ++axis) {
    if (request.at.data()[axis].has_lanes() != (axis == symbol.inner_axis && symbol.shape[axis] > 1)) return false;
  }
  return true;
}

bool needs_memory(const Symbol& symbol) {
  // Views that each read the one before twice would double the code with each.
  if (symbol.kind == Symbol::view && symbol.requests.size() > most_copies) return true;
  double computed = 0;
  for (const Request& request : symbol.requests) {
    if (request.depth > longest_chain) return true;
    if (symbol.kind == Symbol::view) continue;
    if (request.is_repeated || (symbol.needs_lanes && !has_right_lanes(symbol, request))) return true;
    computed += request.term->scope->trips * static_cast<double>(std::max<Index>(request.term->lanes, 1));
  }
  const double allowed = symbol.is_raw ? most_normalizations : 1;
  return symbol.kind > Symbol::formula || computed > allowed * static_cast<double>(symbol.shape.numel());
}

// The least that can be kept without computing anything twice, such as the spectrum of one frame.
Region region_for(const Symbol& symbol) {
  Region whole = whole_of(symbol);
  if (symbol.port_at || symbol.kind == Symbol::joined) return whole;
  const Request& first = symbol.requests[0];
  const Symbol& result = *first.step->result;
  // The inputs of a small symbol might be larger than it is, and they would stay in memory for longer.
  const bool is_small = symbol.shape.numel() * bytes_in(symbol.type) <= result.shape.numel() * bytes_in(result.type);
  const auto is_elsewhere = [&](const Request& r) { return r.step != first.step || r.depth > longest_chain; };
  if ((is_small && symbol.kind == Symbol::formula) || std::ranges::any_of(symbol.requests, is_elsewhere)) return whole;
  const int outer_axes = symbol.rank() - std::max(symbol.whole_axes, first.whole_axes);
  for (int depth = first.term->scope->depth; depth > 0; --depth) {
    Region region = whole;
    for (int axis = 0; axis < outer_axes; ++axis) {
      const Offset& place = first.at.data()[axis];
      const auto agrees = [&](const Request& request) { return request.at.data()[axis] == place; };
      if (axis == symbol.inner_axis || place.has_lanes() || first.step->scope_of({place})->depth > depth ||
          !std::ranges::all_of(symbol.requests, agrees))
        continue;
      region.at.data()[axis] = place;
      region.is_fixed[static_cast<std::size_t>(axis)] = true;
      region.shape[axis] = 1;
    }
    region.step = first.step;
    const double computed = first.step->scope_of(region.at)->trips * static_cast<double>(region.shape.numel());
    if (region.shape != symbol.shape && computed <= static_cast<double>(symbol.shape.numel())) return region;
  }
  return whole;
}

Shape order_in_memory(const Symbol& symbol) {
  const Shape row_major = core::order_of(Layout::planar, symbol.rank());
  if (symbol.kind == Symbol::input || symbol.kind == Symbol::copy || symbol.kind == Symbol::procedure) return row_major;
  if (symbol.kind != Symbol::constant)
    return symbol.inner_axis < 0 ? row_major
                                 : row_major.without(symbol.inner_axis).with(symbol.rank() - 1, symbol.inner_axis);
  // Weights lie in the order in which the loops read them.
  if (std::ranges::any_of(symbol.requests, [](const Request& request) { return request.whole_axes > 0; }))
    return row_major;
  const Request& first = symbol.requests[0];
  Shape order = row_major;
  std::ranges::stable_sort(order, {}, [&](Index axis) {
    return std::pair(first.at.data()[axis].has_lanes(), first.step->scope_of({first.at.data()[axis]})->depth);
  });
  return order;
}

Type narrowest_type(const Symbol& symbol) {
  const auto wants_address = [](const Request& request) { return request.whole_axes > 0; };
  if (is_real(symbol.type) || std::ranges::any_of(symbol.requests, wants_address)) return symbol.type;
  const auto least = symbol.values.min().item<double>(), most = symbol.values.max().item<double>();
  if (least >= 0 && most <= UINT8_MAX) return Type::u8;
  for (const Type type : {Type::i8, Type::i16, Type::i32}) {
    if (std::max(-least, most + 1) <= static_cast<double>(Index{1} << (8 * bytes_in(type) - 1))) return type;
  }
  return Type::i64;
}

class Scheduler {
 public:
  explicit Scheduler(Schedule& result) : schedule_(result) {}

  void place(Symbol& symbol) {
    if (symbol.requests.empty() && (symbol.kind == Symbol::input || !symbol.port_at)) return;
    if (symbol.shape.numel() == 0 && symbol.kind != Symbol::copy) {
      for (const Request& request : symbol.requests) answer(request, "0", {});  // Such a loop has no trips.
    } else if (symbol.kind == Symbol::constant) {
      place_constant(symbol);
    } else if (symbol.kind == Symbol::input) {
      read_from(add_buffer(symbol, Buffer::input, whole_of(symbol)), whole_of(symbol), nullptr);
    } else if (needs_memory(symbol)) {
      store(symbol);
    } else {
      for (const Request& request : symbol.requests) {
        answer(request, "$0", {element(symbol, *request.step, request.at, &request)});
      }
    }
  }

  void finish() {
    for (Function& function : schedule_.functions) {
      std::ranges::reverse(function.symbols);
      std::ranges::reverse(function.buffers);
    }
  }

 private:
  static void answer(const Request& request, const std::string& pattern, const Terms& arguments) {
    request.term->pattern = pattern;
    request.term->arguments = arguments;
  }

  template <class T>
  static void note(std::vector<T>& list, std::type_identity_t<T> item) {
    if (list.empty() || list.back() != item) list.push_back(item);
  }

  Term* element(const Symbol& symbol, Step& step, const Position& at, const Request* request) {
    note(functions_.at(&step)->symbols, &symbol);
    step.serving = request;
    return symbol.element(step, at);
  }

  Buffer& add_buffer(const Symbol& symbol, Buffer::Place place, const Region& region) {
    const std::string name = text(place == Buffer::flash ? "@_w" : "x", schedule_.buffers.size());
    return schedule_.buffers.emplace_back(Buffer{place, name, symbol.type, region.shape.numel(), &symbol,
                                                 symbol.port_at.value_or(0) * bytes_in(Type::f32)});
  }

  void place_constant(const Symbol& symbol) {
    if (symbol.shape.numel() == 1 && symbol.requests[0].whole_axes == 0) {
      const std::string value = is_real(symbol.type) ? literal(symbol.values.item<double>(), symbol.type)
                                                     : integer_literal(symbol.values.to(int64).item<Index>());
      for (const Request& request : symbol.requests) answer(request, value, {});
      return;
    }
    Buffer& buffer = add_buffer(symbol, Buffer::flash, whole_of(symbol));
    buffer.type = narrowest_type(symbol);
    buffer.values = symbol.values.permute(order_in_memory(symbol)).contiguous();
    // A model may use the same weights twice, as for a picture and its mirror image.
    const auto key = std::tuple(buffer.type, buffer.values.dtype(), core::bytes_of(buffer.values.array()));
    const auto [known, is_new] = constants_.try_emplace(key, &buffer);
    if (!is_new) schedule_.buffers.pop_back();
    read_from(*known->second, whole_of(symbol), nullptr, &symbol);
  }

  static Offset offset_in(const Symbol& symbol, const Region& region, const Position& at) {
    Shape strides = core::dense_strides(region.shape, order_in_memory(symbol));
    for (int axis = 0; axis < symbol.rank(); ++axis) {
      if (region.shape[axis] == 1) strides[axis] = 0;
    }
    return offset_of(at, strides);
  }

  void read_from(Buffer& buffer, const Region& region, Term* writer, const Symbol* of = nullptr) {
    const Symbol& symbol = of != nullptr ? *of : *buffer.symbol;
    for (const Request& request : symbol.requests) {
      const Offset offset = offset_in(symbol, region, request.at);
      const std::string conversion = buffer.type == symbol.type ? "" : text('(', name_in_c(symbol.type), ')');
      answer(request, (request.whole_axes > 0 ? "&" : conversion) + buffer.name + "[$0]", {request.step->term(offset)});
      request.term->is_read = true;
      if (writer != nullptr) request.term->after = {writer};
      Function* const function = functions_.at(request.step);
      note(function->buffers, &buffer);
      if (!function->written) continue;
      const Offset ahead = *function->written * bytes_in(function->result->type) - offset * bytes_in(buffer.type);
      function->leads[&buffer] = std::max(function->leads[&buffer], ahead.most());
    }
  }

  void store(Symbol& symbol) {
    const Region region = region_for(symbol);
    Buffer& buffer = add_buffer(symbol, symbol.port_at ? Buffer::output : Buffer::arena, region);
    if (region.step != nullptr) {
      buffer.is_scratch = true;
      Request deeper = symbol.requests[0];
      deeper.is_repeated = false;
      return read_from(buffer, region, write(symbol, buffer, region, *region.step, &deeper));
    }
    Function& function = schedule_.functions.emplace_front(&symbol);
    functions_[&function.step] = &function;
    function.result = &buffer;
    function.buffers.push_back(&buffer);
    function.body = write(symbol, buffer, region, function.step, nullptr);
    read_from(buffer, region, nullptr);
  }

  Term* write(const Symbol& symbol, const Buffer& buffer, const Region& region, Step& step, const Request* request) {
    const auto target = [&](const Position& at) { return step.term(offset_in(symbol, region, at)); };
    if (symbol.kind != Symbol::joined) {
      return each_element(step, symbol, region, [&](Scope* scope, Scope* body, const Position& at) {
        Term* const value = element(symbol, step, at, request);
        if (symbol.kind == Symbol::procedure) {
          Terms addresses = value->arguments;
          addresses.push_back(step.term(symbol.type, '&' + buffer.name + "[$0]", {target(at)}));
          addresses.back()->is_read = true;
          return step.statement(scope, body, value->pattern, addresses);
        }
        if (request == nullptr && symbol.kind <= Symbol::formula) {
          Position pixel_end = at;
          if (symbol.inner_axis >= 0) pixel_end.data()[symbol.inner_axis] = symbol.shape[symbol.inner_axis] - 1;
          functions_.at(&step)->written = offset_in(symbol, region, pixel_end) + 1;
        }
        return step.statement(scope, body, buffer.name + "[$0] = $1", {target(at), value});
      });
    }
    note(functions_.at(&step)->symbols, &symbol);
    Term* const all = step.statement(step.root(), step.root(), "", {});
    Index start = 0;
    for (Symbol* part : symbol.parts) {
      const auto copy = [&](Scope* scope, Scope* body, Position at) {
        Term* const value = step.read(part, at);
        at.data()[symbol.axis] = at.data()[symbol.axis] + start;
        return step.statement(scope, body, buffer.name + "[$0] = $1", {target(at), value});
      };
      if (part->shape.numel() > 0) all->after.push_back(each_element(step, *part, whole_of(*part), copy, true));
      start += part->shape[symbol.axis];
    }
    return all;
  }

  // Loops over a region, with the inner axis in blocks of lanes. `statement` is given the innermost loop.
  static Term* each_element(Step& step, const Symbol& symbol, const Region& region,
                            const std::function<Term*(Scope*, Scope*, const Position&)>& statement,
                            bool is_read = false) {
    Position at = region.at;
    Scope* const outside = step.scope_of(at);
    Scope* inside = outside;
    const bool is_call = symbol.kind == Symbol::procedure && !is_read;
    const int inner_axis = is_call ? -1 : symbol.inner_axis;
    for (int axis = 0; axis < symbol.rank() - (is_call ? symbol.whole_axes : 0); ++axis) {
      if (axis != inner_axis && region.shape[axis] != 1) at.data()[axis] = step.loop(inside, region.shape[axis]);
    }
    const Index length = inner_axis < 0 ? 1 : region.shape[inner_axis];
    if (length == 1) return statement(outside, inside, at);
    // Small processors have 32 registers for floats, and about 12 for integers.
    const Index most = is_real(symbol.type) && (length % 16 == 0 || length % 8 != 0) ? 16 : 8;
    Term* const all = step.statement(outside, inside, "", {});
    for (Index start = 0; start < length;) {
      const Index lanes = std::min(most, length - start), blocks = (length - start) / lanes;
      Scope* body = inside;
      at.data()[inner_axis] = step.loop_in_lanes(body, blocks, lanes) + start;
      all->after.push_back(statement(inside, body, at));
      start += blocks * lanes;
    }
    return all;
  }

  Schedule& schedule_;
  std::map<const Step*, Function*> functions_;
  std::map<std::tuple<Type, DType, std::string_view>, Buffer*> constants_;
};

}  // namespace

void schedule(SymbolTable& table, Schedule& result) {
  Scheduler scheduler(result);
  for (auto symbol = table.symbols.rbegin(); symbol != table.symbols.rend(); ++symbol) scheduler.place(*symbol);
  scheduler.finish();
}

}  // namespace tarn::codegen
