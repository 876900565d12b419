// Which of a table's columns are the inputs, which is the label, and which are left out.
#include <numeric>
#include <sstream>

#include "table.hpp"

namespace tarn::data {
namespace {

class Chooser {
 public:
  Chooser(const Table& table, Reading& reading, bool has_labels)
      : table_(table),
        reading_(reading),
        options_(reading.options),
        has_labels_(has_labels && options_.label != "none"),
        has_labels_elsewhere_(!has_labels),
        is_taken_(table.width) {}

  Columns choose() {
    chosen_.group = group_column(table_, options_);
    if (!options_.columns.empty() && !table_.header.empty()) {
      by_names();
    } else if (!by_places()) {
      afresh();
    }
    check(!chosen_.inputs.empty(), table_.name, ": there is no column of inputs");
    return chosen_;
  }

 private:
  Places free_columns() const {
    Places columns;
    for (std::size_t c = 0; c < table_.width; ++c) {
      if (!is_taken_[c]) columns.push_back(c);
    }
    return columns;
  }

  template <class Test>
  void leave_out(const char* why, Test applies) {
    Places columns = free_columns();
    std::erase_if(columns, [&](std::size_t c) { return !applies(c); });
    for (const std::size_t c : columns) is_taken_[c] = true;
    if (columns.empty()) return;
    reading_.left_out.push_back(text(columns.size() == 1 ? "column " : "columns ",
                                     first_few(table_.column_names(columns)), " of ", table_.name, ", ", why));
  }

  void take_labels(const Places& columns) {
    chosen_.labels = columns;
    for (const std::size_t c : columns) is_taken_[c] = true;
  }

  bool is_id(std::size_t c) const { return !table_.header.empty() && names_ids(table_.header[c]); }

  void take_part_column() {
    chosen_.part = part_column(table_);
    if (chosen_.part && is_taken_[*chosen_.part]) chosen_.part.reset();
    if (chosen_.part) is_taken_[*chosen_.part] = true;
  }

  // A model's inputs by their exact names, and else by names that resemble them. Namesakes go in their order.
  void match_inputs() {
    constexpr std::size_t missing = std::string::npos;
    chosen_.inputs.assign(options_.columns.size(), missing);
    for (const auto key_of : {composed, folded}) {
      std::set<std::pair<std::string, std::size_t>> places;
      for (const std::size_t c : free_columns()) places.emplace(key_of(table_.header[c]), c);
      for (std::size_t i = 0; i < options_.columns.size(); ++i) {
        if (chosen_.inputs[i] != missing) continue;
        const std::string key = key_of(options_.columns[i]);
        const auto found = places.lower_bound({key, 0});
        if (found == places.end() || found->first != key) continue;
        is_taken_[chosen_.inputs[i] = found->second] = true;
        places.erase(found);
      }
    }
    Strings lacking;
    for (std::size_t i = 0; i < options_.columns.size(); ++i) {
      if (chosen_.inputs[i] == missing) lacking.push_back("'" + options_.columns[i] + "'");
    }
    const Strings others = table_.column_names(free_columns());
    check(lacking.empty(), table_.name, ": there is no column ", first_few(lacking), ", which the training data has",
          others.empty() ? "" : "; its other columns are " + first_few(others));
  }

  // Among the columns that are not the model's inputs.
  Places labels_among_rest() {
    const bool is_by_place = is_one_of(options_.label, {"first", "last"});
    Places rest = free_columns();
    if (!is_by_place && !options_.label.empty()) return named_labels(table_, rest, options_);
    if (Places named = named_labels(table_, rest, {.conventions = options_.conventions}); !named.empty()) return named;
    std::erase_if(rest, [&](std::size_t c) { return is_id(c) || ignores_column(table_, c, reading_); });
    if (is_by_place) return named_labels(table_, rest, options_);
    // Without a model, this is the test part of a table whose label has a name that is not here.
    if (reading_.known_classes.empty() || !options_.conventions.label_columns.empty()) return {};
    if (rest.size() > 1 && rest.size() < 100)
      std::erase_if(rest, [&](std::size_t c) { return !has_only_classes(table_, c, reading_); });
    if (rest.empty()) return {};
    // Numbers may be those of the classes by chance.
    const std::string& known = options_.conventions.label;
    check(rest.size() == 1 && (known.empty() || !table_.number(table_.first_row()[rest[0]])), table_.name,
          known.empty() ? ": cannot tell which column has the labels" : ": there is no column '" + known + "'",
          "; if the labels are in ", first_few(table_.column_names(rest)), ", say so with `label` NAME");
    return rest;
  }

  void by_names() {
    match_inputs();
    if (has_labels_ && options_.labelled) {
      take_labels(labels_among_rest());
    } else {
      for (const std::size_t c : named_labels(table_, free_columns(), {.conventions = options_.conventions}))
        is_taken_[c] = true;
    }
    take_part_column();
    leave_out("which the model does not take", [](std::size_t) { return true; });
  }

  // Where the training file had them, with or without its label and the columns that were left out.
  bool by_places() {
    const std::string& roles = options_.conventions.roles;
    if (roles.empty() || (has_labels_ && !options_.label.empty()) || !options_.ignore.empty()) return false;
    const Strings& header = table_.header;
    if (std::any_of(header.begin(), header.end(), [](auto& name) { return names_labels(name) || names_ids(name); }))
      return false;
    const auto without = [&](std::string_view letters) {
      std::string rest = roles;
      std::erase_if(rest, [&](char role) { return letters.find(role) != std::string_view::npos; });
      return rest;
    };
    std::string layout;
    for (const std::string& candidate : {without("y-"), without("y"), without("-"), roles}) {
      const std::size_t label = candidate.find('y');
      if (candidate.size() != table_.width || (label != std::string::npos && !has_labels_)) continue;
      // As wide with the label as with an id in its place.
      const bool is_in_doubt = !layout.empty() && layout != candidate && label != std::string::npos;
      if (is_in_doubt && !reading_.known_classes.empty() && !has_only_classes(table_, label, reading_)) continue;
      check(!is_in_doubt || (options_.labelled && !reading_.known_classes.empty()) ||
                !table_.number(table_.first_row()[label]),
            table_.name, ": cannot tell whether column ", label + 1,
            " has labels or inputs; give the file a header, or say `label` first, last or none");
      layout = candidate;
    }
    // Nothing else would show that the column which is dropped as the label is an input.
    const std::size_t label = layout.find('y');
    if (label != std::string::npos && !options_.labelled && !reading_.known_classes.empty()) {
      check(!table_.number(table_.first_row()[label]) || has_only_classes(table_, label, reading_), table_.name,
            ": column ", label + 1, " had the labels in training, but here has other numbers; say `label` ", label + 1,
            " if it is no input, or leave another column out with `ignore`");
    }
    for (std::size_t c = 0; c < layout.size(); ++c) {
      if (layout[c] == 'x') chosen_.inputs.push_back(c);
      if (layout[c] == 'y') chosen_.labels.push_back(c);
    }
    return !layout.empty();
  }

  // In `category,a,b,y` the category may be an input.
  void refuse_rival_y() const {
    const Strings& header = table_.header;
    const auto is_x = [](const std::string& name) { return folded(name) == "x"; };
    const bool ends_in_y = !header.empty() && !is_taken_.back() && folded(header.back()) == "y";
    check(!ends_in_y || std::any_of(header.begin(), header.end(), is_x), table_.name,
          ": cannot tell which column has the labels, as both column ", table_.column_name(chosen_.labels[0]),
          " and column 'y' could; say so with `label` NAME");
  }

  // A `store_id` whose values repeat may be an input or the label.
  void leave_out_ids() {
    Places ids = free_columns();
    std::erase_if(ids, [&](std::size_t c) { return !is_id(c) || words_of(table_.header[c]).size() < 2; });
    const std::set<std::size_t> repeating = repeating_columns(table_, ids);
    leave_out("an id or a blank", [&](std::size_t c) {
      if (!is_id(c)) return false;
      const std::string& cell = table_.first_row()[c];
      if (table_.header[c].empty()) return c == 0 || cell.empty();
      const bool may_be_label = chosen_.labels.empty() && c + 1 == table_.width;
      return !repeating.contains(c) || (c == 0 && words_of(table_.header[c])[0] == "unnamed") ||
             !(table_.number(cell) || may_be_label);
    });
  }

  void afresh() {
    leave_out("as it has the groups", [&](std::size_t c) { return c == chosen_.group; });
    leave_out("to ignore", [&](std::size_t c) { return ignores_column(table_, c, reading_); });
    const bool is_by_place = is_one_of(options_.label, {"first", "last"});
    if (has_labels_ && !is_by_place) take_labels(named_labels(table_, free_columns(), options_));
    if (!chosen_.labels.empty() && options_.label.empty() && options_.labelled) refuse_rival_y();
    if (has_labels_elsewhere_ && !table_.header.empty()) {
      const std::string label = folded(options_.conventions.label);
      leave_out("as it has labels", [&](std::size_t c) {
        return names_labels(table_.header[c]) ||
               std::ranges::count(options_.conventions.label_columns, table_.header[c]) > 0 ||
               (!is_id(c) && folded(table_.header[c]) == label);
      });
    }
    take_part_column();
    leave_out_ids();

    const Places rest = free_columns();
    check(!rest.empty(), table_.name, ": there is no column of inputs");
    const std::vector<ColumnCoding>& codings = options_.conventions.codings;
    const Index inputs = !codings.empty() ? std::ssize(codings) : options_.shape.empty() ? -2 : options_.shape.numel();
    const bool has_one_more = std::ssize(rest) == inputs + 1, is_all_inputs = std::ssize(rest) == inputs;
    if (has_labels_ && is_by_place) take_labels(named_labels(table_, rest, options_));
    if (has_labels_ && chosen_.labels.empty() && (options_.labelled ? !is_all_inputs : has_one_more))
      take_labels(guess_labels(table_, rest, reading_));
    chosen_.inputs = free_columns();
  }

  const Table& table_;
  Reading& reading_;
  const OpenOptions& options_;
  bool has_labels_, has_labels_elsewhere_;
  std::vector<bool> is_taken_;
  Columns chosen_;
};

}  // namespace

Columns choose_columns(const Table& table, Reading& reading, bool has_labels) {
  return Chooser(table, reading, has_labels).choose();
}

std::optional<std::size_t> named_label(const Table& table, const Places& among, const OpenOptions& options) {
  const auto only_one = [&](auto has_name) -> std::optional<std::size_t> {
    Places found = table.header.empty() ? Places() : among;
    std::erase_if(found, [&](std::size_t c) { return !has_name(table.header[c]); });
    check(found.size() < 2, table.name, ": cannot tell which column has the labels, of ",
          first_few(table.column_names(found)), "; say so with `label` NAME or the column's number");
    return found.empty() ? std::nullopt : std::optional(found[0]);
  };
  const std::string& wanted = options.label.empty() ? options.conventions.label : options.label;
  if (!wanted.empty()) {
    const std::string exact = composed(wanted);
    const std::string plain = folded(wanted);
    if (const auto c = only_one([&](const std::string& name) { return name == exact; })) return c;
    if (const auto c = only_one([&](const std::string& name) { return folded(name) == plain; })) return c;
  }
  if (options.label.empty()) return only_one(names_labels);
  if (is_one_of(wanted, {"first", "last"}) && !among.empty()) return wanted == "first" ? among.front() : among.back();
  for (const std::size_t c : among) {
    if (wanted == std::to_string(c + 1)) return c;
  }
  check(!options.labelled, table.name, ": there is no column '", wanted, "'",
        table.header.empty() ? ", nor a header" : " for the labels among " + first_few(table.header));
  return std::nullopt;
}

Places named_labels(const Table& table, const Places& among, const OpenOptions& options) {
  const bool is_one_name =
      std::ranges::count(table.header, options.label) > 0 || options.label.find_first_of(",*") == std::string::npos;
  Strings names = options.label.empty() ? options.conventions.label_columns : Strings();
  std::istringstream list(is_one_name ? "" : options.label);
  for (std::string name; std::getline(list >> std::ws, name, ',');) names.push_back(name);
  if (names.empty()) {
    const std::optional<std::size_t> column = named_label(table, among, options);
    return column ? Places{*column} : Places();
  }
  Places columns;
  Strings lacking;
  for (const std::string& name : names) {
    const std::size_t before = columns.size();
    if (const auto column = named_label(table, among, {.label = name, .labelled = false})) {
      columns.push_back(*column);
    } else if (name.ends_with('*') && !table.header.empty()) {
      const auto matches = [&](std::size_t c) { return table.header[c].starts_with(name.substr(0, name.size() - 1)); };
      std::ranges::copy_if(among, std::back_inserter(columns), matches);
    }
    if (columns.size() == before) lacking.push_back("'" + name + "'");
  }
  check(lacking.empty() || (columns.empty() && (options.label.empty() || !options.labelled)), table.name,
        ": there is no column ", first_few(lacking), " for the labels");
  check(std::set(columns.begin(), columns.end()).size() == columns.size(), table.name,
        ": `label` names a column twice");
  if (table.header.empty()) std::ranges::sort(columns);  // As later files are read by their places.
  return columns;
}

std::optional<std::size_t> part_column(const Table& table) {
  for (std::size_t c = 0; c < std::min(table.header.size(), table.first_row().size()); ++c) {
    const std::string name = lower_case(table.header[c]);
    const bool is_named = is_one_of(name, {"split", "set", "subset", "partition", "dataset", "data set", "usage"});
    if (is_named && Name(table.first_row()[c]).part) return c;
  }
  return std::nullopt;
}

std::size_t part_of_row(const Table& table, const CsvRecords& row, std::size_t column) {
  const std::optional<std::size_t> part = Name(row.cells[column]).part;
  if (!part) fail(table.place(row, column), ": '", row.cells[column], "' is none of train, validation and test");
  return *part;
}

std::optional<std::size_t> group_column(const Table& table, const OpenOptions& options) {
  Places all(table.width);
  std::iota(all.begin(), all.end(), 0);
  return options.group.empty() ? std::nullopt : named_label(table, all, {.label = options.group, .labelled = false});
}

const std::string& group_of_row(const Table& table, const CsvRecords& row, std::size_t column) {
  if (row.cells[column].empty()) fail(table.place(row, column), ": the `group` is empty");
  return row.cells[column];
}

bool ignores_column(const Table& table, std::size_t column, Reading& reading) {
  const bool has_name = !table.header.empty() && !table.header[column].empty();
  return (has_name && reading.ignores(table.header[column])) ||
         ((!has_name || !table.number(table.header[column])) && reading.ignores(std::to_string(column + 1)));
}

}  // namespace tarn::data
