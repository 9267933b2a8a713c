# The library that LD_AUDIT names. Every process of a run loads it, so it needs nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(attach MODULE ${sources})
if(WARPWISE_SANITIZER)
  # The loader gives it a namespace of its own, where the sanitizer's runtime is not.
  add_library(ww_unsanitized STATIC $<TARGET_PROPERTY:ww_base,SOURCES> ../../ptx/elf.c)
  ww_leave_unsanitized(ww_unsanitized)
  ww_leave_unsanitized(attach)
  target_link_libraries(attach PRIVATE ww_unsanitized)
else()
  target_link_libraries(attach PRIVATE ww_ptx)
endif()
target_link_options(attach PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
set_target_properties(attach PROPERTIES
  OUTPUT_NAME warpwise-attach
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpwise")
install(TARGETS attach LIBRARY DESTINATION lib/warpwise)
