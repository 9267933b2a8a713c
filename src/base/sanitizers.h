/* Which sanitizer this build has, if any. cmake/sanitizers.cmake sets these. */
#pragma once

#ifndef WW_ADDRESS_SANITIZER
#define WW_ADDRESS_SANITIZER 0
#endif
#ifndef WW_THREAD_SANITIZER
#define WW_THREAD_SANITIZER 0
#endif
/* The path of its shared library. */
#ifndef WW_SANITIZER_RUNTIME
#define WW_SANITIZER_RUNTIME ""
#endif
