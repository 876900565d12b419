file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(autograd ${sources})
target_link_libraries(tarn_autograd PUBLIC tarn_core)
# A program that does not compile a model leaves out the graphs.
set_target_properties(tarn_autograd PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP tape)
file(GLOB group src/graph/*.cpp)
set_source_files_properties(${group} PROPERTIES UNITY_GROUP graph)
