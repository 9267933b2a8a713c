# Each test_NAME.c is a cmocka program. It may use any layer, with the first variant of the engine,
# and finds the repository's files under WW_SOURCE_FOLDER.
ww_fetch_missing(cmocka.h "libcmocka-dev libcmocka0")
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
include_directories(SYSTEM "${CMOCKA_INCLUDE_DIR}")
list(GET WARPWISE_VARIANTS 0 variant)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_compile_definitions(${name} PRIVATE WW_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE
    ww_tune ww_report ww_toolchain ww_analysis_${variant} ww::cuda_headers "${CMOCKA_LIBRARY}")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ww_sanitizer_options}")
endforeach()
