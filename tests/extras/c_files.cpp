#include "c_programs.hpp"

TEST_CASE("two models link together, from C and from C++, and their names stay text") {
  const CPrograms programs;
  const std::vector<std::string> classes{"a \"cat\"",  "*/ #error",    "back\\",     "?\?/",
                                         "two\nlines", "caf\303\2511", "@_run $0 %s"};
  struct Odd : nn::Layer {
    Tensor forward(const Tensor& x) const override { return inner(x); }
    std::string describe() const override { return "*/\n#error odd\n/* \\"; }
    nn::Linear& inner = add("*/ #error key", nn::Linear(3, 7));
  };
  nn::save_c(programs.folder.path / "key-word.c", Odd(), zeros({1, 3}), {.classes = classes});
  nn::save_c(programs.folder.path / "2nd.c", nn::ReLU(), zeros({1, 2, 2}));
  programs.folder.put("main.c", R"(#include <stdio.h>
#include "key-word.h"
#include "2nd.h"
int main(void) {
  static double arena[(MODEL_2ND_ARENA_BYTES + 7) / 8];
  const float x[MODEL_2ND_INPUT_SIZE] = {-1, 2, -3, 4};
  float y[MODEL_2ND_OUTPUT_SIZE];
  model_2nd_run(x, y, arena);
  FILE* out = fopen("names", "wb");
  for (int i = 0; i < KEY_WORD_CLASS_COUNT; ++i) fprintf(out, "%s, ", key_word_class_names[i]);
  fprintf(out, "%d %d %g %g", KEY_WORD_INPUT_SIZE, KEY_WORD_OUTPUT_SIZE, (double)y[0], (double)y[3]);
  return fclose(out);
}
)");
  for (const char* language : {"-std=c99 -x c main.c -x c key-word.c -x c 2nd.c", "main.c key-word.c 2nd.c"}) {
    programs.compile(text("-O2 -Wconversion -Wshadow ", language, " -o main >errors 2>&1 && ./main"));
    CHECK(core::read_file(programs.folder.path / "names") == joined(classes) + ", 3 7 0 4");
  }
}

TEST_CASE("several inputs and outputs lie one after another") {
  struct Twins : nn::Module {
    std::vector<Tensor> forward(const Tensor& x, const Tensor& positions) const {
      return {index_select(x, 1, positions[0]), x.argmax(1)};
    }
  };
  CPrograms programs;
  const Tensor runs = tensor({5.0F, 7.0F, 6.0F, 2.0F, 0.0F, 1.0F, 2.0F, 3.0F, 1e30F, -4.0F}).reshape({2, 5});
  programs.add("twins", Twins(), {zeros({1, 3}), zeros({1, 2}, int64)}, runs, [](const Tensor& got) {
    CHECK(got[0].to_vector<float>() == std::vector<float>{6, 5, 1});
    CHECK(got[1].to_vector<float>() == std::vector<float>{1, 1, 2});  // Positions outside never read out of bounds.
  });
  programs.run("-O2");
  CHECK(mentions(core::read_file(programs.folder.path / "m0.h"), "#define M0_OUTPUT_1_START 2"));
}

TEST_CASE("what cannot go out as C is named with its layer, and leaves no file") {
  const TemporaryFolder folder;
  const auto save = [&](const nn::Layer& model, const char* name = "m.c") {
    return nn::save_c(folder.path / name, model, rand({1, 3}));
  };
  const auto huber = [](const Tensor& x) { return smooth_l1_loss(x, x * x, {.reduction = Reduction::none}); };
  CHECK_ERROR(save(nn::Sequential(nn::ReLU(), huber)), "save_c", "C has no form for smooth_l1 in layer 1");
  CHECK_ERROR(save(nn::Sequential(nn::ReLU(), [](const Tensor& x) { return x + randn_like(x); })),
              "random numbers in layer 1");
  CHECK_ERROR(save(nn::ReLU(), "m.h"), "must end in .c");
  CHECK_ERROR(save(nn::ReLU(), "a\"b.c"), "English letters");
  CHECK_ERROR(nn::save_c(folder.path / "m.c", nn::ReLU(), rand({1, 3}), {.classes = {std::string(5000, 'a')}}),
              "5000 bytes");
  CHECK(std::filesystem::is_empty(folder.path));

  folder.put("mine.h", "int mine;\n");
  CHECK_ERROR(save(nn::ReLU(), "mine.c"), "mine.h", "tarn did not write it");
  save(nn::ReLU());
  CHECK(save(nn::Linear(3, 2)).flash_bytes == 8 * 4);
}
