#include <tarn/core/file.hpp>

#include "data_support.hpp"

using namespace std::string_literals;

namespace {

data::Source open_csv(const std::string& contents, const data::OpenOptions& options = {}) {
  const TemporaryFolder folder;
  return data::open(folder.put("table.csv", contents), options);
}

// A header, and forty rows that `row` makes of their numbers.
std::string forty_rows(const std::string& header, const std::function<std::string(int)>& row) {
  std::string contents = header + '\n';
  for (int i = 0; i < 40; ++i) contents += row(i) + '\n';
  return contents;
}

std::vector<int> inputs_of(const data::Source& source) { return all_of(source.train).input.to_vector<int>(); }

}  // namespace

TEST_CASE("one table reads the same however it was saved") {
  for (const char* contents : {"1.5,2,7\n-3,4.25,5\n",
                               "7,1.5,2\n5.0,-3,4.25",
                               "a,label,b\n1.5,7,2\n-3,5,4.25\n",
                               "\357\273\277class,a,b\r\n7,1.5,2\r\n\r\n,,\r\n5,-3,4.25\r\n",
                               "\"a,x\",\"b \"\"y\"\"\",c\n\"1.5\", 2 ,\"7\"\n-3,+4.25,5\n",
                               "a;b;c\n1,5;2;7\n-3;4,25;5\n",
                               "1.5\t2\t7\r-3\t425e-2\t5\r",
                               "Measurements, 2024\n\na,b,c,,\n1.5,2,7,,\n-3,4.25,5,,\n",
                               "My title;;\na;b;c\n1,5;2;7\n-3;4,25;5\n",
                               ",a,b,c\n0,1.5,2,7\n1,-3,4.25,5\n",
                               "Unnamed: 0,0,1,label\n0,1.5,2,7\n1,-3,4.25,5\n",
                               "a,b,c,\n1.5,2,7\n-3,4.25,5\n",
                               "1.5,2,7,\n-3,4.25,5,\n",
                               "  1.5   2  7 \n -3 \t4.25  5\n",
                               "# made by a script, today\n# a b c\n1.5 2 7\n-3 4.25 5\n",
                               "# a,b,c\n1.5,2,7\n-3,4.25,5\n",
                               "\"a x\" \"b\" \"c\"\n1.5 2 7\n-3 4.25 5\n",
                               "a|b|c\n1.5|2|7\n-3|4.25|5\n",
                               "sep=;\na;b;c\n1,5;2;7\n-3;4,25;5\n",
                               "0,1,2\n1.5,2,7\n-3,4.25,5\n",
                               "a,b,c\n1.5,2,7\n\357\273\277a,b,c\n-3,4.25,5\n",
                               "PassengerId,a,b,c\n8,1.5,2,7\n3,-3,4.25,5\n",
                               ",Id,a,row_id,b,c\n0,8,1.5,r1,2,7\n1,3,-3,r2,4.25,5\n",
                               "\"a\" \"b\" \"c\"\n\"1\" 1.5 2 7\n\"2\" -3 4.25 5\n",
                               ",0,1,2\n0,1.5,2,7\n1,-3,4.25,5\n"}) {
    INFO(contents);
    const data::Source source = open_csv(contents);
    const data::Example all = all_of(source.train);
    CHECK_CLOSE(all.input, tensor({{1.5, 2.0}, {-3.0, 4.25}}), 0);
    CHECK(source.classes[all.target.at<int>({0})] == "7");
    CHECK(source.classes[all.target.at<int>({1})] == "5");
  }
}

TEST_CASE("CSV labels are text, named or absent") {
  const data::Source pets = open_csv("x,y,kind\n1,2,dog\n3,4,\"cat, big\"\n");
  CHECK(pets.classes == Strings{"cat, big", "dog"});
  CHECK(numbers_of(pets.train) == std::vector{1, 0});
  CHECK(numbers_of(open_csv("x,k,y\n1,1,2\n3,0,4\n", {.label = "k"}).train) == std::vector{1, 0});
  for (const char* contents : {"1,2\n", "y,x\n2,1\n", "1,2,dog\n"}) {
    const data::Source source = open_csv(contents, {.shape = {2}, .columns = pets.columns, .labelled = false});
    CHECK(all_of(source.train).input.to_vector<int>() == std::vector{1, 2});
  }
  CHECK(numbers_of(
            open_csv("x,y,kind,note\n1,2,dog,checked\n", {.classes = pets.classes, .columns = pets.columns}).train) ==
        std::vector{1});
  CHECK_ERROR(open_csv("1,2,eel\n", {.classes = pets.classes}), "'eel'", "dog");
}

TEST_CASE("a CSV that is ambiguous or damaged says where") {
  CHECK_ERROR(open_csv("a,b,label\n1,2,x\n\n3,oops,y\n"), "table.csv: line 4, column 2 (b)", "'oops'");
  CHECK_ERROR(open_csv("1.5,oops,x\n3,4,y\n"), "line 1, column 2");
  CHECK_ERROR(open_csv("a,b,label\n1,,x\n", {.shape = {1, 2}}), "line 2, column 2", "empty");
  CHECK_ERROR(open_csv("a,b,label\n1,2,x\n3,y\n"), "line 3 has 2 cells");
  CHECK_ERROR(open_csv("a;b;label\n1,5;1.25;x\n"), "line 2, column 2", "decimal mark");
  CHECK_ERROR(open_csv("a,label\n1,1\n2,1\n3,1\n4,0.5\n"), "0.5 is not a class", "`task` regress");
  CHECK_ERROR(open_csv("a,label\n1,\"x\n"), "line 2", "never closed");
  CHECK_ERROR(open_csv("0,5,1\n1,6,0\n"), "`label`");
  CHECK_ERROR(open_csv("a,b\n1,2\n", {.label = "c"}), "'c'", "a, b");
  CHECK_ERROR(open_csv(""), "empty");
  CHECK_ERROR(open_csv("id,a,label\n7,1,1\n8,2,2\nTotal,3,3\n"), "line 4", "totals");
  CHECK(open_csv("label,a\nsum,1\nproduct,2\nsum,3\n").classes == Strings{"product", "sum"});
  CHECK_ERROR(open_csv("0,1,2\n5,6,0\n", {.label = "last"}), "line 1 is a header or an example");
}

TEST_CASE("the rest of a table tells decimals from thousands, or else it has to be said") {
  const auto first_of = [](const std::string& contents, const data::OpenOptions& options = {}) {
    return all_of(open_csv(contents, options).train).input.at<float>({0, 0});
  };
  CHECK(first_of("a;b;label\n1,234;7;x\n5,678;0,5;y\n") == 1.234F);
  CHECK(first_of("a;b;label\n1,234;7;x\n5,678;0.5;y\n") == 1234);
  CHECK(first_of("a;b;label\n1.234;7;x\n5.678;0,5;y\n") == 1234);
  CHECK(first_of("a,label\n\"1,234\",x\n\"1,000,000\",y\n") == 1234);
  CHECK(first_of("a,label\n1.234,x\n") == 1.234F);
  CHECK(first_of("\"1,5\",x\n\"2,5\",y\n") == 1.5);
  for (const char* cell : {"-1,234.5", "-1.234,5", "-1 234,5", "-1\u202F234,5", "-1'234.5"})
    CHECK(first_of(text("a;label\n", cell, ";x\n")) == -1234.5);
  for (const char* cell : {"1,23,4", "12 34", "1.234.5", "0,123.5"})
    CHECK_ERROR(first_of(text("a;label\n", cell, ";x\n")), cell, "not a number");

  for (const char* contents :
       {"a;label\n634;x\n6,741;y\n", "a,label\n634,x\n\"6,741\",y\n", "a\tlabel\n1\tx\n6.741\ty\n"})
    CHECK_ERROR(open_csv(contents), "line 3, column 1 (a)", "`decimal` point", "`decimal` comma");
  const std::string unclear = "a;label\n1,234;x\n";
  CHECK(first_of(unclear, {.decimal = data::Decimal::comma}) == 1.234F);
  CHECK(first_of(unclear, {.decimal = data::Decimal::point}) == 1234);
  CHECK(first_of(unclear, as_trained_on(open_csv("a;label\n1,5;x\n"))) == 1.234F);
  CHECK_ERROR(open_csv(unclear, as_trained_on(open_csv(unclear, {.decimal = data::Decimal::point}))), "`decimal`");
  const data::Conventions old = nn::Checkpoint::load(sample_files / "checkpoint-v1.safetensors").conventions;
  CHECK(first_of(unclear, {.conventions = old}) == 1.234F);
}

TEST_CASE("a character that only looks right is named, and one that steers a terminal is spelt out") {
  CHECK_ERROR(open_csv("a,label\n\u22121.5,x\n"), "line 2, column 1 (a)", "U+2212", "minus sign");
  CHECK_ERROR(open_csv("\u22121.5,x\n2,y\n"), "line 1, column 1", "U+2212");
  CHECK_ERROR(open_csv("a,label\n\u20131.5,x\n"), "U+2013", "dash");
  CHECK_ERROR(open_csv("a,label\n1.5\u200B,x\n"), "U+200B", "invisible");
  CHECK_ERROR(open_csv("a,label\n1,-1\n2,\u22121\n3,1\n"), "line 3", "U+2212");
  const std::string turned{'\xE2', '\x80', '\xAE'};
  CHECK(says(open_csv("a,label\n1,cat" + turned + "gpj\n2,dog\n"), "cat\\u202egpj"));
  CHECK(printable("a\u2028\u200F\x1B\xC2\x9B\n", "\n") == "a\\u2028\\u200f\\u001b\\u009b\n");
  CHECK(printable("é 猫 \u200D\U0001F408") == "é 猫 \u200D\U0001F408");
}

TEST_CASE("a square number of small features is no image, unless the columns are called pixels") {
  Dice dice;
  const auto answers = [&](int i) {
    std::string row = text(i % 2);
    for (int question = 0; question < 64; ++question) row += text(',', dice.between(1, 5));
    return row;
  };
  for (const std::string prefix : {"q", "pixel"}) {
    std::string header = "label";
    for (int c = 0; c < 64; ++c) header += text(',', prefix, c);
    CHECK(says(open_csv(forty_rows(header, answers)), prefix == "q" ? "(64) uint8" : "(1, 8, 8) uint8"));
  }
}

TEST_CASE("a table may be packed, or in an encoding that is named") {
  CHECK_CLOSE(all_of(data::open(sample_files / "table.csv.gz").train).input, tensor({{1.5, 2.0}, {-3.0, 4.25}}), 0);
  const std::string western = "a,label\n1,tea\n2,caf\xE9\n";
  CHECK_ERROR(open_csv(western), "table.csv: line 3", "UTF-8", "`encoding`");
#ifdef TARN_HAS_ICONV
  CHECK(open_csv(western, {.encoding = "windows-1252"}).classes == Strings{"café", "tea"});
  CHECK_ERROR(open_csv(western, {.encoding = "ascii"}), "line 3", "ascii");
  CHECK_ERROR(open_csv(western, {.encoding = "klingon"}), "'klingon'");
  std::string wide;
  for (const char c : western) wide += {c, '\0'};
  for (const std::string& contents : {wide, "\xFF\xFE" + wide}) {
    CHECK_ERROR(open_csv(contents), "table.csv: line 1", "`encoding`");
    CHECK(open_csv(contents, {.encoding = "utf-16le"}).classes == Strings{"café", "tea"});
  }
#else
  CHECK_ERROR(open_csv(western, {.encoding = "windows-1252"}), "table.csv", "without it");
#endif
  CHECK(open_csv("a,label\n1,cafe\u0301\n2,caf\u00e9\n3,tea\n").classes == Strings{"café", "tea"});
}

TEST_CASE("where two columns could be the label, it has to be named") {
  const std::string strokes = forty_rows(
      "id,sex,age,stroke", [](int i) { return text(i, ',', i % 2, ',', 30 + i, ".5,", i % 20 == 7 ? 1 : 0); });
  CHECK_ERROR(open_csv(strokes), "'sex'", "'stroke'", "`label`");
  const data::Source named = open_csv(strokes, {.label = "Stroke"});
  CHECK(named.columns == Strings{"sex", "age"});
  CHECK(says(named, "column 'stroke'"));
  CHECK(says(named, "left out      column 'id' of"));
  CHECK(says(named, "38  0\n"));

  const std::string voyage = forty_rows("PassengerId,Survived,Age,Fare,Embarked",
                                        [](int i) { return text(i, ',', i % 2, ',', 70 - i, ",7.25,", "SCQ"[i % 3]); });
  CHECK_ERROR(open_csv(voyage), "'Survived'", "'Embarked'", "`label`");
  CHECK(says(open_csv(voyage, {.label = "Survived"}), "'Embarked' has 3 words"));
  CHECK(open_csv(voyage, {.label = "Survived", .ignore = {"embarked"}}).columns == Strings{"Age", "Fare"});
  const auto shells = [](int i) { return text("MFI"[i % 3], ",0.5,", i % 15); };
  CHECK_ERROR(open_csv(forty_rows("Sex,Length,Rings", shells)), "'Sex'", "'Rings'");
  CHECK_ERROR(open_csv("category,a,y\n1,2,3\n"), "'category'", "'y'");
  const auto dated = [](int i) { return text("day ", i, ',', i % 3, ",0.5,", i % 2 == 0 ? "up" : "down"); };
  CHECK(says(open_csv(forty_rows("date,a,b,trend", dated)), "left out      column 'date'"));
  const auto kinds = [](int i) { return text("0.5,", i % 3, ',', i % 2); };
  CHECK(open_csv(forty_rows("a,store_id,species_id", kinds)).columns == Strings{"a", "store_id"});
  CHECK_ERROR(open_csv("class,a,target\n1,2,3\n"), "'class', 'target'", "`label`");
  CHECK_ERROR(open_csv("a,b\n1.5,2.5\n3.5,4.5\n"), "neither", "`label`");

  const std::string spectra =
      forty_rows("400,410,fruit", [](int i) { return text(i, ".5,1.5,", i % 2 == 0 ? "fig" : "plum"); });
  CHECK_ERROR(open_csv(spectra), "line 1 is a header or an example", "'fruit'");
  CHECK(open_csv(spectra, {.label = "fruit"}).columns == Strings{"400", "410"});

  // A corner of an image is nearly always black.
  const data::Source digits = open_csv(forty_rows("", [](int i) {
    const std::string line = text(",0,0,0,", i, ',', i, ",0,0,", i == 3 ? 9 : 0);
    return text(i % 4, joined(Strings(8, line), ""));
  }));
  CHECK(says(digits, "column 1 of 65"));
  CHECK(says(digits, "(1, 8, 8) uint8"));
}

TEST_CASE("labels that look like slips are refused until their meaning is given") {
  const std::string typed = "a,label\n1,cat\n2,Dog\n3,Cat\n4,cat\n";
  CHECK_ERROR(open_csv(typed), "line 4", "'cat' and 'Cat'", "`spelling`");
  CHECK(open_csv(typed, {.spelling = data::Spelling::exact}).classes == Strings{"Cat", "Dog", "cat"});
  const data::Source loose = open_csv(typed, {.spelling = data::Spelling::loose});
  CHECK(loose.classes == Strings{"Dog", "cat"});
  CHECK(numbers_of(open_csv(typed, as_trained_on(loose)).train) == std::vector{1, 0, 1, 1});
  CHECK_ERROR(open_csv("a,label\n1,0\n2,1\n3,NA\n"), "line 4", "'NA'", "missing");
  CHECK_ERROR(open_csv("a,label\n1,x\n2,\n"), "line 3, column 2", "empty");
  CHECK(open_csv("a,label\n1,EU\n2,NA\n").classes == Strings{"EU", "NA"});
  CHECK(inputs_of(open_csv("a,b,label\nTRUE,2,x\nfalse,3,y\n")) == std::vector{1, 2, 0, 3});
}

TEST_CASE("a model's columns are found by name, however the name is typed") {
  const data::Source trained = open_csv("height,Größe,age_years,kind\n1,2,3,a\n4,5,6,b\n", {.label = "kind"});
  for (const char* contents :
       {"Größe,height,Age Years,Kind\n2,1,3,b\n", "KIND, GRO\u0308SSE ,id,age_years,Height\nb,2,9,3,1\n", "1,2,3,b\n",
        "height,Größe,age_years,weight,kind\n1,2,3,1,B\n"}) {
    INFO(contents);
    for (const bool labelled : {true, false})
      CHECK(inputs_of(open_csv(contents, as_trained_on(trained, labelled))) == std::vector{1, 2, 3});
    CHECK(numbers_of(open_csv(contents, as_trained_on(trained)).train) == std::vector{1});
  }
  CHECK_ERROR(open_csv("Größe,height,years,kind\n2,1,3,b\n", as_trained_on(trained)), "no column 'age_years'",
              "'years'");
  CHECK_ERROR(open_csv("Größe,height,age_years\n2,1,3\n", as_trained_on(trained)), "no labels");
}

TEST_CASE("rows without a header are read as the training file's were") {
  const data::Source trained = open_csv("0,1,1\n1,0,1\n", {.label = "first"});
  CHECK(numbers_of(open_csv("1,1,0\n0,0,1\n", as_trained_on(trained)).train) == std::vector{1, 0});
  for (const char* contents : {"1,5,6\n", "5,6\n"})
    CHECK(inputs_of(open_csv(contents, as_trained_on(trained, false))) == std::vector{5, 6});

  CHECK(inputs_of(open_csv("id,a,b\n1,5,6\n", as_trained_on(trained, false))) == std::vector{5, 6});
  CHECK(inputs_of(open_csv("0,1\n2.5,3\n", as_trained_on(trained, false))) == std::vector{0, 1, 2, 3});
  CHECK_ERROR(open_csv("2.5,5,6\n", as_trained_on(trained, false)), "column 1 had the labels", "`ignore`");

  const data::Source with_ids = open_csv("id,a,b,label\n7,1,2,0\n8,3,4,1\n");
  for (const char* contents : {"9,5,6,1\n", "9,5,6\n", "5,6\n"})
    CHECK(inputs_of(open_csv(contents, as_trained_on(with_ids, false))) == std::vector{5, 6});
  CHECK_ERROR(open_csv("a,b,flag\n5,6,1\n", as_trained_on(with_ids)), "no column 'label'", "'flag'");
  CHECK(inputs_of(open_csv("5,6,1\n", as_trained_on(with_ids))) == std::vector{5, 6});
  CHECK_ERROR(open_csv("5,6,1\n", as_trained_on(with_ids, false)), "column 3 has labels or inputs");
}

TEST_CASE("a folder of tables has a part in each") {
  using Files = std::map<std::string, std::string>;
  for (const Files& files : std::vector<Files>{
           {{"train.csv", "a,b,kind\n1.5,2.5,1\n3,4,2\n"},
            {"Test.csv", "kind,B,a\n2,6,5\n"},
            {"sample_submission.csv", "id,kind\n1,1\n"}},
           {{"CricketY/CricketY_TRAIN.tsv", "1\t1.5\t2.5\n2\t3\t4\n"}, {"CricketY/CricketY_TEST.tsv", "2\t5\t6\n"}},
           {{"X_TRAIN.tsv", "1\t1.5\t2.5\n2\t3\t4\n"}, {"X_TEST.tsv", "2\t5\t6\n"}},
           {{"train/X_train.txt", " 1.5 2.5\n 3 4\n"},
            {"train/y_train.txt", "1\n2\n"},
            {"train/subject_train.txt", "9\n9\n"},
            {"test/X_test.txt", " 5 6\n"},
            {"test/y_test.txt", "2\n"}},
           {{"x_train.csv", ",a,b\n4,1.5,2.5\n0,3,4\n"},
            {"y_train.csv", ",kind\n4,1\n0,2\n"},
            {"x_test.csv", ",a,b\n1,5,6\n"},
            {"y_test.csv", ",kind\n1,2\n"}},
           {{"X_train.csv", "0,1\n1.5,2.5\n3,4\n"},
            {"y_train.csv", "0\n1\n2\n"},
            {"X_test.csv", "0,1\n5,6\n"},
            {"y_test.csv", ",0\n0,2\n"}},
           {{"x_train.csv", "a,b,kind\n1.5,2.5,1\n3,4,2\n"},
            {"y_train.csv", "kind\n1\n2\n"},
            {"x_test.csv", "a,b\n5,6\n"},
            {"y_test.csv", "kind\n2\n"}},
           {{"G_TRAIN.tsv", "1\t1.5\t2.5\n2\t3\t4\n"},
            {"G_TRAIN.txt", "1 1.5 2.5\n2 3 4\n"},
            {"G_TEST.tsv", "2\t5\t6\n"}},
           {{"all.csv", "a,b,kind,split\n1.5,2.5,1,train\n5,6,2,test\n3,4,2,train\n"}}}) {
    INFO(files.begin()->first);
    const TemporaryFolder folder;
    for (const auto& [name, contents] : files) folder.put(name, contents);
    const data::Source trained = data::open(folder.path);
    for (const data::Source& source : {trained, data::open(folder.path, as_trained_on(trained))}) {
      CHECK(source.classes == Strings{"1", "2"});
      CHECK_CLOSE(all_of(source.train).input, tensor({{1.5, 2.5}, {3.0, 4.0}}), 0);
      CHECK(all_of(source.test).input.to_vector<int>() == std::vector{5, 6});
      CHECK(numbers_of(source.test) == std::vector{1});
    }
  }
  for (const char* test : {"id,a\n3,5\n", "id,a,label\n3,5,\n", "id,a,label\n3,5,?\n"}) {
    const TemporaryFolder competition;
    competition.put("train.csv", "id,label,a\n1,x,2\n2,y,4\n");
    competition.put("test.csv", test);
    const data::Source trained = data::open(competition.path);
    CHECK(says(trained, "test.csv, which has no labels"));
    CHECK(all_of(data::open(competition.path, as_trained_on(trained, false)).test).input.item<int>() == 5);
  }
  const TemporaryFolder folder;
  folder.put("x.csv", "id,a\n1,2\n2,4\n");
  folder.put("y.csv", "id,kind\n2,p\n1,q\n");
  CHECK_ERROR(data::open(folder.path), "y.csv", "'id' differs");
  folder.put("z.csv", "a,label\n1,2\n");
  CHECK_ERROR(data::open(folder.path), "several tables");
}

TEST_CASE("what may have been misread is doubted") {
  const data::Source source = open_csv(forty_rows("n,a,label", [](int i) { return text(i, ",0.5,", i / 20); }));
  CHECK(joined(data::doubts_about(source)).find("'n' counts the rows") != std::string::npos);
}
