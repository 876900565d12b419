file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
tarn_layer(autograd ${sources})
target_link_libraries(tarn_autograd PUBLIC tarn_core)
# The leaves are unity files of their own, which a program that does not call them leaves out.
set_target_properties(tarn_autograd PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP tape)
foreach(folder graph io checks)
  file(GLOB group src/${folder}/*.cpp)
  set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(src/graph/capture.cpp PROPERTIES UNITY_GROUP tape) # Every op asks it.
