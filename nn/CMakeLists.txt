file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(nn ${sources})
target_link_libraries(tarn_nn PUBLIC tarn_autograd)
