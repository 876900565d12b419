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

set(SOURCE consumer.cpp CACHE STRING "The program")
set(LIBRARY tarn::tarn CACHE STRING "What it links")
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE ${LIBRARY})

if(TARGET tarn::command AND LIBRARY STREQUAL tarn::tarn)
  add_executable(own_layer own_layer.cpp)
  target_link_libraries(own_layer PRIVATE tarn::command)
endif()
