# Builds that check themselves. WARPWISE_SANITIZER is one of
#
#   address  AddressSanitizer and UndefinedBehaviorSanitizer
#   thread   ThreadSanitizer
#   fuzzer   as address, with libFuzzer's coverage and the targets of tests/fuzz; it needs clang
set(WARPWISE_SANITIZER "" CACHE STRING "Build with a sanitizer: address, thread or fuzzer")

# For a library that is loaded where no sanitizer's runtime can be.
function(ww_leave_unsanitized target)
  if(WARPWISE_SANITIZER)
    target_compile_options(${target} PRIVATE -fno-sanitize=all)
    target_link_options(${target} PRIVATE -fno-sanitize=all)
  endif()
endfunction()

if(WARPWISE_SANITIZER STREQUAL "")
  return()
elseif(WARPWISE_SANITIZER STREQUAL address)
  set(flags -fsanitize=address,undefined)
  set(runtime libasan.so)
elseif(WARPWISE_SANITIZER STREQUAL thread)
  set(flags -fsanitize=thread)
  set(runtime libtsan.so)
elseif(WARPWISE_SANITIZER STREQUAL fuzzer)
  # Unlike gcc, clang takes NULL + 0 for an overflow, and that is the end of every empty array.
  set(flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=pointer-overflow)
else()
  message(FATAL_ERROR "WARPWISE_SANITIZER is address, thread or fuzzer, not ${WARPWISE_SANITIZER}")
endif()
add_compile_options(${flags} -O1 -fno-omit-frame-pointer)
add_link_options(${flags})
set(ww_sanitizer_options UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
  ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1)
# Checked lane loops do not vectorise, and take minutes to compile at -O3.
list(REMOVE_ITEM ww_lane_flags -O3)

if(WARPWISE_SANITIZER STREQUAL thread)
  add_compile_definitions(WW_THREAD_SANITIZER=1)
else()
  add_compile_definitions(WW_ADDRESS_SANITIZER=1)
endif()
# The user's program is not built with the sanitizer, so the command preloads its runtime.
if(runtime)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=${runtime}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_compile_definitions(WW_SANITIZER_RUNTIME="${path}")
endif()
