# A user's project, with each way of getting tarn.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
include(CTest)

if(TARN_FOLDER)
  add_subdirectory(${TARN_FOLDER} tarn)
elseif(TARN_URL)
  include(FetchContent)
  FetchContent_Declare(tarn GIT_REPOSITORY ${TARN_URL} GIT_TAG ${TARN_TAG})
  FetchContent_MakeAvailable(tarn)
else()
  find_package(tarn 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE tarn::tarn)

if(TARGET tarn::command)
  add_executable(own_layer own_layer.cpp)
  target_link_libraries(own_layer PRIVATE tarn::command)
endif()
