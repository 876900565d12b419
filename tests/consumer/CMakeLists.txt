# A user's project.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(tarn REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE tarn::tarn)
