# The library that `warpwise build` preloads. Every process of a build loads it, so it needs only libc.
add_library(divert MODULE divert.c)
ww_leave_unsanitized(divert)
target_include_directories(divert PRIVATE "${PROJECT_SOURCE_DIR}/src")
set_target_properties(divert PROPERTIES
  OUTPUT_NAME warpwise-divert
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpwise")
install(TARGETS divert LIBRARY DESTINATION lib/warpwise)
