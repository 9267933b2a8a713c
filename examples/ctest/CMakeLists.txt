# A CUDA project whose test needs no GPU, and fails when warpwise finds a bug.
#
#   cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure
cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPU to build for, which warpwise then models")
project(transpose LANGUAGES CUDA)

add_executable(transpose ../transpose.cu)
# These give findings their lines, in kernels and in host code.
target_compile_options(transpose PRIVATE -lineinfo -g)

enable_testing()
find_program(WARPWISE warpwise REQUIRED)
set(FAIL_ON error CACHE STRING "error, or warning to fail on slow code too")
add_test(NAME transpose
  COMMAND "${WARPWISE}" run --fail-on ${FAIL_ON} --json transpose.json $<TARGET_FILE:transpose>)
