/* Listens for keywords. In place of a microphone it reads `sound.raw`: 16-bit mono samples at the model's rate. */
#include <stdio.h>

#include "board.h"
#include "model.h"

static float input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE];
static double arena[(MODEL_ARENA_BYTES + 7) / 8];

/* Fills the input with the next samples, and with silence after the last. Returns how many there were. */
static int listen(FILE* microphone) {
  int count = 0;
  for (int i = 0; i < MODEL_INPUT_SIZE; ++i) {
    int16_t sample = 0;
    count += (int)fread(&sample, sizeof sample, 1, microphone);
    input[i] = (float)sample / 32768;
  }
  return count;
}

int main(void) {
  FILE* const microphone = fopen("sound.raw", "rb");
  if (microphone == NULL) {
    perror("sound.raw");
    return 1;
  }
  while (listen(microphone) > 0) {
    const uint64_t start = board_time();
    model_run(input, output, arena);
    const unsigned long instructions = (unsigned long)(board_time() - start);

    int best = 0;
    for (int i = 1; i < MODEL_CLASS_COUNT; ++i) best = output[i] > output[best] ? i : best;
    printf("heard %s in %lu instructions; logits in thousandths:", model_class_names[best], instructions);
    for (int i = 0; i < MODEL_CLASS_COUNT; ++i) printf(" %ld", (long)(output[i] * 1000));
    printf("\n");
  }
  printf("used %lu bytes of RAM\n", (unsigned long)board_ram_used());
  return 0;
}
