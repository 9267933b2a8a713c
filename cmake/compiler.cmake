# Flags for all of our code. Everything is position-independent and hidden, because most of it ends
# up in a library that is loaded into other people's programs.
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions stay on.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1")

include_directories("${PROJECT_SOURCE_DIR}/src")
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${WARPWISE_WERROR}>:-Werror>)

# For the engine and the analysis, whose lane loops must vectorise and round exactly as written.
set(ww_lane_flags -O3 -fno-math-errno -fno-trapping-math -ffp-contract=off -fno-strict-aliasing
  -fno-stack-protector)
set(ww_avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mlzcnt -mpopcnt -mf16c -mprefer-vector-width=256)
set(ww_avx512_flags ${ww_avx2_flags} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl
  -mprefer-vector-width=512)
# No vector crosses a library boundary, so notes about their calling convention are noise.
set(ww_portable_flags -Wno-psabi)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
  # Relative paths let checkouts share the cache.
  set(CMAKE_C_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()
