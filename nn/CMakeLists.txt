file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(nn ${sources})
target_link_libraries(tarn_nn PUBLIC tarn_autograd)
tarn_flags(tarn_nn $<$<CXX_COMPILER_ID:GNU>:-fno-align-functions -fno-align-jumps>) # Its time is spent in the layers below.
set_target_properties(tarn_nn PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP modules)
tarn_unity_groups(src/json src/data src/sequences)
