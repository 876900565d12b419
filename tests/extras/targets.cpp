// Measurements and tags as targets, and words and empty cells as inputs.
#include "data_support.hpp"

namespace {

using data::Task;

data::Source open_table(const std::string& contents, const data::OpenOptions& options = {}) {
  const TemporaryFolder folder;
  return data::open(folder.put("table.csv", contents), options);
}

data::Source open_targets(const Tensor& y, Task task = Task::automatic) {
  const TemporaryFolder folder;
  save_npy(folder.path / "x.npy", zeros({y.size(0), 7}));
  save_npy(folder.path / "y.npy", y);
  return data::open(folder.path, {.task = task});
}

std::vector<double> target_values(const data::Source& source) {
  return all_of(source.train).target.to_vector<double>();
}
std::vector<double> input_values(const data::Source& source) { return all_of(source.train).input.to_vector<double>(); }

}  // namespace

TEST_CASE("A table's targets settle the task only where they leave no doubt") {
  const std::string table = "a,price,rooms,new,sold\n1,0.5,3,1,yes\n2,1.25,4,0,no\n3,7.75,3,0,yes\n";
  const data::Source prices = open_table(table, {.label = "price"});
  CHECK(prices.task == Task::regress);
  CHECK(prices.classes == Strings{"price"});
  CHECK(says(prices, "0.5 to 7.75  price"));
  CHECK(open_table(table, {.label = "rooms"}).task == Task::classify);
  CHECK(target_values(open_table(table, {.label = "rooms", .task = Task::regress})) == std::vector{3.0, 4.0, 3.0});
  CHECK(target_values(open_table(table, {.label = "rooms, price"})) == std::vector{3.0, 0.5, 4.0, 1.25, 3.0, 7.75});
  const data::Source tags = open_table(table, {.label = "new,sold"});
  CHECK(tags.task == Task::multilabel);
  CHECK(target_values(tags) == std::vector<double>{1, 1, 0, 0, 0, 1});
  CHECK_ERROR(open_table(table, {.label = "a,rooms"}), "'a', 'rooms'", "`task` regress");
  CHECK_ERROR(open_table(table, {.label = "price,size"}), "no column 'size'");
  CHECK_ERROR(open_table(table, {.label = "new,rooms", .task = Task::multilabel}), "line 2", "needs 0 or 1", "'3'");
  CHECK_ERROR(open_table(table, {.label = "new,sold", .task = Task::classify}), "one column of labels");
  CHECK(target_values(open_table("x;y\n1;1.200,5\n2;3\n", {.task = Task::regress})) == std::vector{1200.5, 3.0});

  const std::string genes = "x,male,tag1,tag2\n0.5,1,1,1\n0.25,0,0,1\n";
  CHECK(open_table(genes, {.task = Task::multilabel}).classes == Strings{"tag1", "tag2"});
  CHECK(open_table(genes, {.label = "tag*"}).classes == Strings{"tag1", "tag2"});
}

TEST_CASE("Later tables find several targets by name, or by place") {
  const data::Source named = open_table("x,u,v\n1,0.5,2.5\n2,1.5,3.5\n", {.label = "u,v"});
  CHECK(target_values(open_table("v,x,u\n7,1,8\n", as_trained_on(named))) == std::vector{8.0, 7.0});
  CHECK(input_values(open_table("v,x,u\n7,1,8\n", as_trained_on(named, false))) == std::vector{1.0});
  CHECK_ERROR(open_table("x,u\n1,8\n", as_trained_on(named)), "no column 'v'");
  const data::Source bare = open_table("0.5,2.5,1\n1.5,3.5,2\n", {.label = "2,1"});
  CHECK(target_values(open_table("8,7,1\n", as_trained_on(bare))) == std::vector{8.0, 7.0});
}

TEST_CASE("A column of tags reads the same however they are parted") {
  for (const char* both : {"sea;sun", "Sun | sea", "\"sea, sun\"", "sea sun", "\"['sea', 'sun']\""}) {
    INFO(both);
    const data::Source source = open_table(text("x,tags\n1,sun\n2,", both, "\n3,\n"), {.task = Task::multilabel});
    CHECK(source.classes == Strings{"sea", "sun"});
    CHECK(target_values(source) == std::vector<double>{0, 1, 1, 1, 0, 0});
    CHECK_ERROR(open_table("x,tags\n1,snow\n", as_trained_on(source)), "line 2", "'snow' is none");
  }
  CHECK(mentions(joined(data::doubts_about(open_table("x,label\n1,a;b\n2,a\n3,b;c\n"))), "multilabel"));
}

TEST_CASE("An array's targets settle the task only where they leave no doubt") {
  CHECK(open_targets(tensor({0.5, 1.25, 3.0})).task == Task::regress);
  CHECK(open_targets(tensor({0.0, 1.0, 3.0})).task == Task::classify);
  CHECK(open_targets(tensor({0, 1, 3}), Task::regress).train.examples->get(2).target.item<double>() == 3);
  CHECK(open_targets(tensor({{0, 1}, {1, 0}})).task == Task::classify);
  CHECK(open_targets(tensor({{0, 1}, {1, 1}})).task == Task::multilabel);
  CHECK(open_targets(tensor({{0.5, 1.0}, {2.0, 1.0}})).classes == Strings{"0", "1"});
  CHECK_ERROR(open_targets(tensor({{0.5, 0.5}, {0.1, 0.9}})), "y.npy", "say `task`");
  CHECK_ERROR(open_targets(tensor({{0, 2}, {1, 1}}), Task::multilabel), "0 or 1", "example 0 has 2");
  CHECK_ERROR(open_targets(tensor({0.5, not_a_number, 1.5, inf}), Task::regress), "2 examples", "example 1",
              "example 3");
}

TEST_CASE("Each row that lacks its target is listed, and can be passed over") {
  const std::string table = "x,y\n1,0.5\n2,\n3,NA\n4,2.5\n";
  CHECK_ERROR(open_table(table, {.task = Task::regress}), "2 examples", "line 3, column 2 (y): the label is empty",
              "line 4, column 2 (y): the label is 'NA'");
  const data::Source rest = open_table(table, {.skip_damaged = true, .task = Task::regress});
  CHECK(input_values(rest) == std::vector{1.0, 4.0});
  CHECK(target_values(rest) == std::vector{0.5, 2.5});
  CHECK(numbers_of(open_table("x,label\n1,\n2,b\n3,a\n", {.skip_damaged = true}).train) == std::vector{1, 0});
}

TEST_CASE("Words and empty cells become features, in later tables as in the first") {
  const data::Source source = open_table("colour,age,size,blank,label\nred,1,5,,a\nBlue,,6,,b\n Red ,3,7,,a\n");
  CHECK(source.columns == Strings{"colour", "age", "size"});
  CHECK(input_values(source) == std::vector<double>{0, 1, 1, 0, 5, 1, 0, 2, 1, 6, 0, 1, 3, 0, 7});
  CHECK(says(source, "'colour' has 2 words"));
  CHECK(says(source, "'blank' of"));

  const data::Source later = open_table("size,colour,age\nNA,green,9\n1,BLUE,?\n", as_trained_on(source, false));
  CHECK(input_values(later) == std::vector<double>{0, 0, 9, 0, 6, 1, 0, 2, 1, 1});
  CHECK(mentions(joined(later.warnings), "'green'"));
  CHECK(mentions(joined(later.warnings), "'size' has 1 empty cell"));
}

TEST_CASE("Slips, amounts and names do not pass for words") {
  const auto with_cells = [](const std::function<std::string(int)>& cell) {
    std::string table = "a,b,label\n";
    for (int i = 0; i < 40; ++i) table += text(i % 7, ',', cell(i), ',', i % 2, '\n');
    return open_table(table);
  };
  CHECK_ERROR(with_cells([](int i) { return i == 9 ? "1.2.3" : text(i); }), "line 11", "'1.2.3' is not a number");
  CHECK_ERROR(with_cells([](int i) { return text('$', i / 2 * 3 + i % 2); }), "line 2", "'$0' is not a number");
  CHECK(says(with_cells([](int i) { return text("name ", i); }), "whose words hardly repeat"));
  CHECK(with_cells([](int i) { return i % 3 == 0 ? "5more" : text(i % 3); }).shape == Shape{4});
  CHECK_ERROR(with_cells([](int i) { return i % 5 == 4 ? "tbd" : text(i); }), "line 6", "'tbd' is not a number");
  CHECK(with_cells([](int i) { return i % 5 == 4 ? "unknown" : text(i); }).shape == Shape{3});
}

TEST_CASE("A table of words needs no header") {
  const data::Source source = open_table("red,big,yes\nred,small,no\nblue,big,yes\n", {.label = "last"});
  CHECK(source.train.size() == 3);
  CHECK(input_values(open_table("blue,small\n", as_trained_on(source, false))) == std::vector<double>{1, 0, 0, 1});
}

TEST_CASE("An empty cell among pixels is an error") {
  std::string table;
  for (int i = 0; i < 2 * 785; ++i) table += i == 5 ? "," : i % 785 == 784 ? "cat\n" : "7,";
  CHECK_ERROR(open_table(table, {.label = "last"}), "line 1, column 6", "the rows are pictures");
}

TEST_CASE("Targets in a file of their own go by name, are no inputs, and may be missing") {
  const TemporaryFolder folder;
  folder.put("x_train.csv", "a,u\n1,0.5\n2,1.5\n3,2.5\n");
  folder.put("y_train.csv", "u,v\n0.5,5\n1.5,6\n2.5,7\n");
  folder.put("x_test.csv", "a\n4\n");
  folder.put("y_test.csv", "v,u\n8,3.5\n");
  const data::Source source = data::open(folder.path, {.task = Task::regress});
  CHECK(source.columns == Strings{"a"});
  CHECK(all_of(source.test).target.to_vector<double>() == std::vector{3.5, 8.0});
  data::OpenOptions other_order = as_trained_on(source);
  other_order.label = "v,u";
  CHECK(target_values(open_table("a,u,v\n1,2,3\n", other_order)) == std::vector{2.0, 3.0});
  folder.put("y_train.csv", "u\n0.5\n\"\"\n2.5\n");
  CHECK_ERROR(data::open(folder.path, {.task = Task::regress}), "y_train.csv: line 3", "is empty");
}
