// The tarn command. A program that calls nn::register_layer first has the same command, with its own layers.
#include <tarn/command.hpp>

int main(int argc, char** argv) { return tarn::run_command(argc, argv); }
