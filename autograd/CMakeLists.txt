file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(autograd ${sources})
target_link_libraries(tarn_autograd PUBLIC tarn_core)
set_target_properties(tarn_autograd PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP tape)
tarn_unity_groups(src/graph src/io src/sequences)
set_source_files_properties(src/graph/capture.cpp PROPERTIES UNITY_GROUP tape) # Every op asks it.
