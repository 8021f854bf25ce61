# An ordinary OpenMP project. CC=omptarget-cc makes it one for GPUs.
cmake_minimum_required(VERSION 3.20)
project(heat C)
find_package(OpenMP REQUIRED)
add_executable(heat ../heat.c)
target_link_libraries(heat OpenMP::OpenMP_C)
