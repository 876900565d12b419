// Runs the check of the exercise that is named. The status is 0 if it is solved, and 1 if not.
#include "check.hpp"

int main(int argc, char** argv) {
  if (argc != 2 || !exercises.contains(argv[1])) {
    std::cerr << "name one exercise\n";
    return 2;
  }
  try {
    exercises.at(argv[1])();
  } catch (const std::exception& error) {
    expect(false, tarn::text("it threw: ", error.what()));
  }
  std::cout << (failures == 0 ? "Solved.\n" : "Not solved yet.\n");
  return failures == 0 ? 0 : 1;
}
