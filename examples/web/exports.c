/* What the page calls in the WebAssembly module. */
#include "model.h"

#define EXPORT(name) __attribute__((export_name(name)))

static const int shape[] = MODEL_INPUT_SHAPE;
static float input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE];
static double arena[(MODEL_ARENA_BYTES + 7) / 8];

_Static_assert(sizeof shape / sizeof *shape == 4, "the page needs a model of pictures");

EXPORT("size") int size(int axis) { return shape[axis]; }
EXPORT("classCount") int class_count(void) { return MODEL_CLASS_COUNT; }
EXPORT("className") const char* class_name(int index) { return model_class_names[index]; }
EXPORT("input") float* input_address(void) { return input; }

EXPORT("run") const float* run(void) {
  model_run(input, output, arena);
  return output;
}
