# Each C file here but support.c is a libFuzzer target, built as fuzz/NAME by the sanitizer `fuzzer`.
# Other builds only compile them, which keeps them in step, and linted.
file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT WARPWISE_SANITIZER STREQUAL fuzzer)
  add_library(fuzz_targets OBJECT ${sources})
  target_link_libraries(fuzz_targets PRIVATE ww_tune)
  return()
endif()

# These compare numbers all the time, and tracing that would halve the speed and teach nothing.
foreach(layer ww_model ww_rules)
  target_compile_options(${layer} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()

list(GET WARPWISE_VARIANTS 0 variant)
list(FILTER sources EXCLUDE REGEX "/support\\.c$")
add_library(fuzz_support OBJECT support.c)
add_custom_target(fuzzers)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(fuzz_${name} "${source}")
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ww_tune ww_engine_${variant})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=ww_process_run)
  set_target_properties(fuzz_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzz")
  add_dependencies(fuzzers fuzz_${name})
endforeach()
