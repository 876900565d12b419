// Pictures or sounds whose labels are in a table of their names.
#include "layouts.hpp"
#include "target_columns.hpp"

namespace tarn::data {
namespace {

// Finds images by any end of their paths, with or without the file's ending.
class ImageIndex {
 public:
  explicit ImageIndex(const Folder& root) : root_(root.path), paths_(root.all_media()) {
    for (const std::string& path : paths_) {
      std::string key = composed(fs::path(path).generic_string());
      for (std::size_t slash = 0; slash != std::string::npos; slash = key.find('/')) {
        key.erase(0, key[slash] == '/' ? slash + 1 : 0);
        images_[key].push_back(&path);
        const std::string stem = fs::path(key).replace_extension().generic_string();
        if (stem != key) images_[stem].push_back(&path);
        // A spreadsheet makes 7 of 007.
        if (is_whole_number(stem) && stem.size() > 1 && stem[0] == '0')
          images_[stem.substr(std::min(stem.find_first_not_of('0'), stem.size() - 1))].push_back(&path);
      }
    }
  }

  // The path may be from another machine, so its start need not match.
  std::vector<const std::string*> find(const std::string& cell) const {
    std::string key = composed(cell.substr(0, 4096));
    std::replace(key.begin(), key.end(), '\\', '/');
    for (std::size_t start = 0; start < key.size(); start = std::min(key.find('/', start), key.size()) + 1) {
      if (const auto found = images_.find(key.substr(start)); found != images_.end()) return found->second;
    }
    return {};
  }

  // That which a folder on the way from the root to this file names.
  std::optional<std::size_t> part_of_folder(const fs::path& file) const {
    for (const fs::path& folder : file.parent_path().lexically_relative(root_)) {
      if (const std::optional<std::size_t> part = Name(folder.string()).part) return part;
    }
    return std::nullopt;
  }

 private:
  fs::path root_;
  Strings paths_;
  std::unordered_map<std::string, std::vector<const std::string*>> images_;
};

class Listing {
 public:
  Listing(const std::string& path, const ImageIndex& index, Reading& reading)
      : table_(path, reading.files->map(path), reading.options), index_(index), reading_(reading) {
    part = Name(stem_of(path)).part;
    if (!part) part = index.part_of_folder(path);
    find_files();
    if (files_ && !table_.header.empty() && !index.find(table_.header[*files_]).empty()) table_.take_header_for_a_row();
  }

  bool names_images() const { return files_.has_value(); }

  // Whether it says nothing that the images' folders do not.
  bool repeats_folders() const {
    std::vector<bool> agrees(table_.width, true);
    const auto compare = [&](const CsvRecords& row) {
      for (const std::string* image : index_.find(row.cells[*files_])) {
        const std::string folder = folded(fs::path(*image).parent_path().filename().string());
        for (std::size_t c = 0; c < table_.width; ++c) {
          const bool are_same_number = parse_number(folder) && parse_number(folder) == table_.number(row.cells[c]);
          agrees[c] = agrees[c] && (folded(row.cells[c]) == folder || are_same_number);
        }
      }
    };
    table_.each_row(compare, 1000);
    return std::count(agrees.begin(), agrees.end(), true) > 0;
  }

  bool has_one_column() const { return table_.width == 1; }

  // The column that has only these classes, if just one has.
  std::optional<std::size_t> column_of(const Strings& classes) const {
    std::set<std::string> names;
    for (const std::string& name : classes) names.insert(folded(name));
    Places columns = other_columns();
    table_.each_row([&](const CsvRecords& row) {
      std::erase_if(columns, [&](std::size_t c) { return !names.contains(folded(row.cells[c])); });
    });
    return columns.size() == 1 ? columns[0] : named_label(table_, columns, {});
  }

  void read() { read(label_columns()).remember(reading_.options); }

  TargetColumns read(const Places& columns) {
    check(!doubt_, table_.name, ": both column ", table_.column_name(*files_), " and column ",
          table_.column_name(doubt_.value_or(0)), " could name the images; leave one out with `ignore`");
    const std::optional<std::size_t> parts = part_column(table_);
    const std::string origin = text(table_.name, " (files named in column ", table_.column_name(*files_), ")");
    reading_.used_files.insert(table_.name);
    const std::optional<std::size_t> groups = group_column(table_, reading_.options);
    TargetColumns targets(table_, columns, reading_);
    Numbers numbers(table_, targets.measurements(), reading_.options);
    std::unordered_map<std::string, std::string> labels;
    table_.each_row([&](const CsvRecords& row) {
      const std::size_t number = parts ? part_of_row(table_, row, *parts) : part.value_or(0);
      const std::string image = image_of(row, number);
      Strings cells;
      for (const std::size_t c : columns)
        cells.push_back(reading_.options.task == Task::classify ? table_.label(row, c) : row.cells[c]);
      const auto [earlier, is_new] = labels.emplace(image, joined(cells));
      check(earlier->second == joined(cells), table_.name, ": line ", row.line, " gives ", image, " the label '",
            joined(cells), "', but an earlier line '", earlier->second,
            "'; a file needs one line, with all its labels");
      if (!is_new) return;
      RawPart& into = reading_.parts.at(number);
      into.origin = origin;
      into.files.push_back(image);
      if (groups) into.groups.push_back(group_of_row(table_, row, *groups));
      targets.add(row, numbers, into.labels, image);
    });
    return targets;
  }

  const std::string& name() const { return table_.name; }

  std::optional<std::size_t> part;

 private:
  // The column whose cells name the most different images, if over half of them do. An index may do so by chance.
  void find_files() {
    std::vector<std::set<std::string>> named(std::min<std::size_t>(table_.width, 256));
    std::size_t rows = 0;
    const auto look = [&](const CsvRecords& row) {
      ++rows;
      for (std::size_t c = 0; c < named.size(); ++c) {
        if (!index_.find(row.cells[c]).empty()) named[c].insert(row.cells[c]);
      }
    };
    table_.each_row(look, 200);
    std::size_t best = 0;
    for (std::size_t c = 0; c < named.size(); ++c) {
      const bool has_endings = !named[c].empty() && has_media_ending(*named[c].begin());
      if ((!has_endings && 2 * named[c].size() <= rows) || ignores_column(table_, c, reading_)) continue;
      const std::string name = table_.header.empty() ? "?" : folded(table_.header[c]);
      const bool is_unlikely = is_one_of(name, {"", "unnamed:0", "index"}) || names_labels(name);
      const std::size_t worth = has_endings ? rows + named[c].size() + 2 : is_unlikely ? 1 : 2;
      if (worth == best) doubt_ = c;
      if (worth > best) std::tie(best, files_, doubt_) = std::tuple(worth, c, std::nullopt);
    }
  }

  Places other_columns() const {
    const std::optional<std::size_t> parts = part_column(table_), groups = group_column(table_, reading_.options);
    Places others;
    for (std::size_t c = 0; c < table_.width; ++c) {
      if (c != files_ && c != parts && c != groups && !ignores_column(table_, c, reading_)) others.push_back(c);
    }
    return others;
  }

  Places label_columns() const {
    const OpenOptions& options = reading_.options;
    Places others = other_columns();
    if (others.empty()) return {};
    if (Places named = named_labels(table_, others, options); !named.empty()) return named;
    if (!options.conventions.label_columns.empty() ||
        (!options.conventions.label.empty() && reading_.known_classes.empty()))
      return {};
    if (others.size() > 1)
      std::erase_if(others, [&](std::size_t c) { return !table_.header.empty() && names_ids(table_.header[c]); });
    if (!others.empty() && has_rows(options.task)) return others;
    check(others.size() == 1, table_.name,
          ": cannot tell which column has the labels of its images; say so with `label` ",
          table_.header.empty() ? "and the column's number" : "NAME, one of " + first_few(table_.header));
    return others;
  }

  // Of namesakes, that in the part's own folder. An image that is not there is listed with the damaged ones.
  std::string image_of(const CsvRecords& row, std::size_t number) const {
    std::vector<const std::string*> found = index_.find(row.cells[*files_]);
    if (found.empty()) return (fs::path(table_.name).parent_path() / row.cells[*files_]).string();
    if (found.size() == 1) return *found[0];
    const std::string first_two = text(*found[0], " or ", *found[1]);
    std::erase_if(found, [&](const std::string* path) { return index_.part_of_folder(*path) != number; });
    if (found.size() != 1) {
      fail(table_.place(row, *files_), ": '", row.cells[*files_], "' could be ", first_two,
           "; give the folder too, or leave one out with `ignore`");
    }
    return *found[0];
  }

  Table table_;
  const ImageIndex& index_;
  Reading& reading_;
  std::optional<std::size_t> files_, doubt_;
};

// Those that name images. Beside class folders, notes need not be a sound table.
std::vector<std::unique_ptr<Listing>> listings_of(const Strings& tables, const ImageIndex& index, bool may_be_notes,
                                                  Reading& reading) {
  std::vector<std::unique_ptr<Listing>> listings;
  for (const std::string& path : tables) {
    if (folded(stem_of(path)).find("submission") != std::string::npos) continue;  // Its labels are made up.
    try {
      auto listing = std::make_unique<Listing>(path, index, reading);
      if (listing->names_images() && !(may_be_notes && listing->has_one_column()))
        listings.push_back(std::move(listing));
    } catch (const Error&) {
      if (!may_be_notes) throw;
    }
  }
  return listings;
}

}  // namespace

bool list_images_in_tables(const Folder& folder, const Strings& tables, Reading& reading) {
  if (tables.empty() || folder.media_count == 0) return false;
  const ImageIndex index(folder);
  const bool has_classes = could_hold_classes(folder);
  const OpenOptions& options = reading.options;
  const bool has_rival =
      has_classes && options.label.empty() && options.conventions.label.empty() && !has_rows(options.task);
  const auto listings = listings_of(tables, index, has_classes, reading);
  std::array<Listing*, 3> chosen{};
  for (const auto& listing : listings) {
    Listing*& place = chosen.at(listing->part.value_or(0));
    if (has_rival && !listing->part.value_or(0) && (listing->repeats_folders() || !reading.known_classes.empty()))
      return false;
    if (place != nullptr && !has_rival)
      fail(folder.path, ": both ", place->name(), " and ", listing->name(),
           " list its images; leave one out with `ignore`");
    place = listing.get();
  }
  if (listings.empty() || (has_classes && chosen[0] == nullptr)) return false;
  if (has_rival) {
    fail(folder.path, ": the classes could be the folders, or be in ", chosen[0]->name(),
         "; name its column with `label`, or leave it out with `ignore`");
  }
  for (Listing* listing : chosen) {
    if (listing != nullptr) listing->read();
  }
  return true;
}

void label_held_out_images(const Folder& folder, const Strings& tables, Reading& reading) {
  if (tables.empty()) return;
  const ImageIndex index(folder);
  for (const auto& listing : listings_of(tables, index, true, reading)) {
    RawPart& part = reading.parts.at(listing->part.value_or(0));
    if (&part == reading.parts.data() || part.labels.distinct.size() > 1) continue;
    if (const std::optional<std::size_t> label = listing->column_of(reading.classes)) {
      part = {};
      listing->read({*label});
    }
  }
}

}  // namespace tarn::data
