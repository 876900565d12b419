file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(autograd ${sources})
target_link_libraries(tarn_autograd PUBLIC tarn_core)
