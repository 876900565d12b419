#include "legend.hpp"

#include <tarn/autograd/create.hpp>

#include <iomanip>

namespace tarn::data {
namespace {

constexpr Index grey_step = 0x010101;

Index color_of(const MaskValue& value) { return value.color >= 0 ? value.color : value.number * grey_step; }

// A tool that packs PNG files may give a grey one a palette, in any order.
Index level_of(const MaskValue& value) {
  if (value.color < 0) return value.number;
  return value.color % grey_step == 0 ? value.color / grey_step : -1;
}

std::string name_of_value(const MaskValue& value) {
  return value.number >= 0 ? text(value.number) : text('#', std::hex, std::setfill('0'), std::setw(6), value.color);
}

// JPEG, or resizing, leaves a mask of 0 and 255 with levels near both, or with a few stray pixels.
bool is_blurred(const std::map<Index, Index>& levels) {
  Index all = 0, at_ends = 0;
  for (const auto& [level, count] : levels) {
    all += count;
    at_ends += level < 16 || level > 239 ? count : 0;
  }
  if (levels.size() > 2 && levels.contains(0) && levels.contains(255)) {
    const Index black = levels.at(0), white = levels.at(255);
    // Class numbers that are rare beside an area to ignore look much the same, but have more than a few pixels.
    const bool could_be_classes = std::prev(levels.find(255))->first < 32 && all - black - white > 8;
    if (!could_be_classes && black > white && 100 * (all - black - white) < white) return true;
  }
  const auto nearly_white = std::distance(levels.lower_bound(200), levels.lower_bound(255));
  return levels.size() > 8 && nearly_white >= 3 && levels.rbegin()->first <= 255 && 10 * at_ends > 8 * all;
}

}  // namespace

void MaskCensus::add(const formats::Mask& mask) {
  std::set<Index> levels;
  for (std::size_t i = 0; i < mask.values.size(); ++i) {
    pixels_[{mask.values[i].number, mask.values[i].color}] += mask.counts[i];
    levels.insert(level_of(mask.values[i]));
  }
  has_1_beside_255_ = has_1_beside_255_ || (levels.contains(1) && levels.contains(255));
}

// A palette's places are the classes if all files have one palette, as those of Pascal VOC do, and it is not just
// a way to store grey levels.
bool MaskCensus::is_by_number() const {
  std::set<Index> places, levels;
  for (const auto& [value, count] : pixels_) {
    const auto [number, color] = value;
    if (number < 0 || color < 0 || !places.insert(number).second) return false;
    levels.insert(level_of({number, color}));
  }
  return levels.contains(-1) || levels.size() < places.size();
}

std::vector<MaskValue> MaskCensus::classes_by_number(const std::string& source, Conventions& conventions) const {
  const bool has_palette = is_by_number();
  std::map<Index, Index> levels, colors;
  for (const auto& [value, count] : pixels_) {
    const Index level = has_palette ? value.first : level_of({value.first, value.second});
    levels[level] += count;
    colors[level] = has_palette ? value.second : -1;
  }
  conventions.blurred_masks = !has_palette && is_blurred(levels);
  if (conventions.blurred_masks) return {{0}, {255}};
  const bool has_three = levels.size() == 3 && levels.contains(0) && levels.contains(1) && levels.contains(255);
  check(!has_three || has_1_beside_255_, source,
        ": some masks have 1 and others 255, but none has both; give the object one value in all of them");
  // Among grey levels that are far apart, as in 0, 128 and 255, white is a class too.
  const Index below_white = levels.begin()->first < 255 ? std::prev(levels.lower_bound(255))->first : 0;
  if (below_white > 0 && below_white < 2 * std::ssize(levels) + 32) levels.erase(ignored_pixel);
  std::vector<MaskValue> classes;
  classes.reserve(levels.size());
  for (const auto& [level, count] : levels) classes.push_back({level, colors[level]});
  return classes;
}

// The background comes first: black, or else the commonest.
std::vector<MaskValue> MaskCensus::classes_by_color() const {
  std::map<Index, Index> counts;
  for (const auto& [value, count] : pixels_) counts[color_of({value.first, value.second})] += count;
  const Index background =
      counts.contains(0) ? 0 : std::ranges::max_element(counts, {}, [](auto& e) { return e.second; })->first;
  std::vector<MaskValue> classes{{-1, background}};
  for (const auto& [color, count] : counts) {
    if (color != background) classes.push_back({-1, color});
  }
  return classes;
}

void MaskCensus::settle_classes(const std::string& source, Reading& reading) const {
  Conventions& conventions = reading.options.conventions;
  if (!conventions.mask_values.empty() || pixels_.empty()) return;
  const auto is_grey = [](const auto& entry) { return level_of({entry.first.first, entry.first.second}) >= 0; };
  conventions.mask_values = is_by_number() || std::ranges::all_of(pixels_, is_grey)
                                ? classes_by_number(source, conventions)
                                : classes_by_color();
  // A model from elsewhere, or from a program of one's own, gives class i where a mask has i.
  if (const Index known = std::ssize(reading.options.classes); known > 2) {
    conventions.mask_values.clear();
    for (Index number = 0; number < known; ++number) conventions.mask_values.push_back({number});
  }
  check(std::ssize(conventions.mask_values) <= ignored_pixel, source, ": the masks have ",
        conventions.mask_values.size(), " different values, but the limit is ", ignored_pixel,
        " classes; were their edges smoothed, or does each object have a number of its own?");
  const std::vector<MaskValue>& classes = conventions.mask_values;
  check(classes.size() > 1 || !reading.options.classes.empty(), source, ": the masks have only the class ",
        name_of_value(classes[0]),
        ", as 255 among class numbers and all negative numbers are ignored; give the "
        "background 0 and the object 1 or 255");
  const bool ignores =
      classes[0].number >= 0 && classes.back().number < ignored_pixel &&
      std::ranges::any_of(pixels_, [](const auto& entry) { return entry.first.first == ignored_pixel; });
  if (ignores) reading.left_out.emplace_back("the pixels of the masks that are 255 or negative, which have no class");
  if (conventions.blurred_masks)
    reading.warnings.push_back(
        source +
        ": the masks are 0 and 255 but for blurred edges or stray pixels, so levels from 128 on count as the object");
  for (const MaskValue& value : conventions.mask_values) reading.classes.push_back(name_of_value(value));
}

std::vector<std::uint8_t> classes_of_values(const std::string& source, const std::vector<MaskValue>& values,
                                            const Conventions& conventions) {
  const std::vector<MaskValue>& known = conventions.mask_values;
  const bool has_numbers = known[0].number >= 0, has_palette = has_numbers && known[0].color >= 0;
  std::vector<std::uint8_t> classes;
  for (const MaskValue& value : values) {
    Index number = !has_numbers ? -1 : has_palette ? value.number : level_of(value);
    if (conventions.blurred_masks && number >= 0) number = number < 128 ? 0 : 255;
    const auto found = std::ranges::find_if(
        known, [&](const MaskValue& one) { return number >= 0 ? one.number == number : one.color == color_of(value); });
    check(found != known.end() || number == ignored_pixel, source, ": the mask has the value ", name_of_value(value),
          ", which is none of the ", known.size(), " classes");
    classes.push_back(static_cast<std::uint8_t>(found != known.end() ? found - known.begin() : ignored_pixel));
  }
  return classes;
}

Tensor classes_in(const std::string& source, const formats::Mask& mask, const Conventions& conventions) {
  const std::vector<std::uint8_t> classes = classes_of_values(source, mask.values, conventions);
  std::vector<std::uint8_t> pixels = mask.places.to_vector<std::uint8_t>();
  for (std::uint8_t& pixel : pixels) pixel = classes[pixel];
  return from_vector(pixels, mask.places.shape());
}

}  // namespace tarn::data
