/* What the library that `warpwise build` preloads shares with the command. */
#pragma once

/* The path of the command, while calls are to be sent to it. */
#define WW_DIVERT_VARIABLE "WARPWISE_DIVERT"
/* Its first argument then, before the tool's path and arguments. */
#define WW_DIVERT_COMMAND "__tool"
#define WW_QUERY_TOOL "__nvcc_device_query"
