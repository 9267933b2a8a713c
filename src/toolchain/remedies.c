/* Two tables of signs. A sign counts only on a line that is a message: compilers indent the source
 * lines that they quote. */
#include "toolchain/remedies.h"

#include "base/text.h"
#include "base/vec.h"

#include <string.h>
#include <sys/statvfs.h>

#define SIGNS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define KERNELS_IN_HOST_CODE                                                                       \
    "'__global__' does not name a type", "expected primary-expression before '<' token",           \
        "'threadIdx' was not declared"

static const struct {
    const char *flag;
    const char *note; /* NULL to list the signs that were seen */
    const char *const *signs;
} remedies[WW_REMEDY_COUNT] = {
    [WW_REMEDY_SEPARATE_COMPILATION] =
        {"-rdc=true", "the device code has to be linked, so it is built with -rdc=true",
         SIGNS("requires separate compilation", "Unresolved extern function",
               "is treated as a static definition", "in whole program compilation mode")},
    [WW_REMEDY_LEGACY_HEADER] =
        {"-include", NULL,
         SIGNS("cudaThreadSynchronize", "cudaThreadExit", "cudaThreadSetLimit",
               "cudaThreadGetLimit", "cudaThreadSetCacheConfig", "cudaThreadGetCacheConfig",
               "clockRate", "memoryClockRate", "computeMode", "deviceOverlap",
               "kernelExecTimeoutEnabled", "maxTexture1DLinear", "singleToDoublePrecisionPerfRatio",
               "cooperativeMultiDeviceLaunch", "__shfl", "__shfl_up", "__shfl_down", "__shfl_xor",
               "__ballot", "__any", "__all", "int_as_float", "float_as_int", "uint_as_float",
               "float_as_uint")},
    [WW_REMEDY_EXTENDED_LAMBDA] = {"--extended-lambda",
                                   "it has a __device__ lambda, so it is built with "
                                   "--extended-lambda",
                                   SIGNS("requires --extended-lambda")},
    [WW_REMEDY_RELAXED_CONSTEXPR] = {"--expt-relaxed-constexpr",
                                     "device code calls a constexpr host function, so it is built "
                                     "with --expt-relaxed-constexpr",
                                     SIGNS("flag '--expt-relaxed-constexpr'")},
    [WW_REMEDY_OPENMP] = {"-Xcompiler=-fopenmp",
                          "it uses OpenMP, so it is built with -Xcompiler=-fopenmp",
                          SIGNS("undefined reference to `omp_")},
    [WW_REMEDY_UNOPTIMISED_HOST] = {"-Xcompiler=-O0",
                                    "a host function lacks a return statement, which can crash "
                                    "optimised code, so host code is built with -O0",
                                    SIGNS("no return statement in function returning non-void",
                                          "control reaches end of non-void function")},
    [WW_REMEDY_LARGE_ARRAYS] =
        {"-Xcompiler=-mcmodel=large",
         "its static arrays take more than 2 GB, so it is built with -Xcompiler=-mcmodel=large",
         SIGNS("relocation truncated to fit")},
    [WW_REMEDY_OWN_ATOMICS] = {"-D__SM_60_ATOMIC_FUNCTIONS_H__",
                               "it defines an atomicAdd for double, which CUDA now has too; "
                               "warpwise hides CUDA's for this run, but nvcc alone will not",
                               SIGNS("\"atomicAdd(double *, double)\" has already been defined")},
    [WW_REMEDY_MPI] = {"-ccbin=mpicxx", "it uses MPI, so it is built with -ccbin=mpicxx",
                       SIGNS(" mpi.h: No such")},
    [WW_REMEDY_ALL_CUDA] =
        {"-x=cu", "a .c or .cpp file has kernels or launches them, so it is built with -x cu",
         SIGNS(KERNELS_IN_HOST_CODE)},
};

typedef struct {
    const char *const *signs;
    const char *advice;
} explanation;

/* Our own messages have these words too. */
static const explanation shortages[] = {
    {SIGNS("No space left on device", "Disk quota exceeded", "is the disk full"),
     "the disk is full: make room, or set TMPDIR to a folder on another"},
    {SIGNS("File too large", "File size limit exceeded"),
     "a file is larger than `ulimit -f` allows"},
    {SIGNS("out of memory", "Out of memory", "memory exhausted", "Memory allocation failure",
           "Cannot allocate memory", "bad_alloc", "failed to map segment", "Killed signal",
           "Killed\n"),
     "memory ran out: free some, or raise `ulimit -v`"},
    {SIGNS("Resource temporarily unavailable", "annot fork"),
     "no more processes can be started: raise `ulimit -u`"},
    {SIGNS("Too many open files"), "no more files can be opened: raise `ulimit -n`"},
};

static const explanation explanations[] = {
    {SIGNS("texture is not a template", "surface is not a template", "\"cudaBindTexture",
           "\"cudaBindSurface", "\"cudaUnbindTexture"),
     "texture and surface references were removed in CUDA 12. Make a cudaTextureObject_t with "
     "cudaCreateTextureObject (or a cudaSurfaceObject_t with cudaCreateSurfaceObject) and pass it "
     "to the kernel"},
    {SIGNS("calling a __host__ function(\"cudaDeviceSynchronize",
           "\"cudaDeviceSynchronize\" is undefined in device code"),
     "since CUDA 12 a kernel cannot call cudaDeviceSynchronize. Launch the work that depends on "
     "its children into cudaStreamTailLaunch"},
    {SIGNS("helper_cuda.h: No such", "helper_functions.h: No such", "helper_math.h: No such",
           "helper_timer.h: No such"),
     "that header is in the Common folder of NVIDIA's cuda-samples: name the folder with -I"},
    {SIGNS("cutil.h: No such", "cutil_inline.h: No such"),
     "cutil was part of NVIDIA's old samples, not of CUDA. Remove the include and check the "
     "results of calls directly"},
    {SIGNS(KERNELS_IN_HOST_CODE),
     "if a .c or .cpp file has kernels or launches them, name it .cu or add `-x cu`"},
    {SIGNS("unrecognized command-line option", "Unknown option"),
     "if that option is the program's own, put it after `--`"},
    {SIGNS("undefined reference to `main'"),
     "there is no main function: also give the file that has it"},
    {SIGNS("undefined reference to", "Undefined reference to"),
     "give every source file of the program, and -l for each library"},
    {SIGNS("gcc: No such file", "g++: No such file", "Failed to preprocess host compiler"),
     "nvcc needs a C++ compiler: install g++"},
    {SIGNS("mpicxx: No such file"), "it uses MPI, and there is no mpicxx: install an MPI"},
    {SIGNS("unsupported GNU version"), "name an older g++ with -ccbin"},
};

bool ww_build_says(const char *output, const char *sign) {
    for (const char *at = output; (at = strstr(at, sign)); at++) {
        const char *newline = memrchr(output, '\n', at - output);
        if (*(newline ? newline + 1 : output) != ' ')
            return true;
    }
    return false;
}

static bool says_any(const char *output, const char *const *signs) {
    while (*signs && !ww_build_says(output, *signs))
        signs++;
    return *signs != NULL;
}

/* As nvcc, g++, the linker and ptxas each put it. */
static bool misses_name(ww_arena *arena, const char *output, const char *name) {
    static const char *const phrases[][2] = {
        {"identifier \"", "\" is undefined"}, {"\"cudaDeviceProp\" has no member \"", "\""},
        {"'", "' was not declared"},          {"cudaDeviceProp' has no member named '", "'"},
        {"undefined reference to `", "'"},    {"", "() is not valid on compute_70"},
    };
    for (size_t i = 0; i < WW_COUNT_OF(phrases); i++)
        if (ww_build_says(output,
                          ww_arena_printf(arena, "%s%s%s", phrases[i][0], name, phrases[i][1])))
            return true;
    return false;
}

static const char *note_on_names(ww_arena *arena, const char *output, const char *const *names) {
    const char *seen = NULL;
    for (; *names; names++)
        if (misses_name(arena, output, *names))
            seen = seen ? ww_arena_printf(arena, "%s, %s", seen, *names) : *names;
    static const char by_number[] = "cudaMemPrefetchAsync and cudaMemAdvise by device number";
    if (says_any(output, SIGNS("to \"cudaMemLocation\"", "to 'cudaMemLocation'")))
        seen = seen ? ww_arena_printf(arena, "%s, %s", seen, by_number) : by_number;
    return seen ? ww_arena_printf(arena,
                                  "CUDA 13 no longer has %s; warpwise bridges that for this run, "
                                  "but nvcc alone will not",
                                  seen)
                : NULL;
}

const char *ww_remedy_needed(ww_arena *arena, ww_remedy remedy, const char *output) {
    if (!remedies[remedy].note)
        return note_on_names(arena, output, remedies[remedy].signs);
    return says_any(output, remedies[remedy].signs) ? remedies[remedy].note : NULL;
}

const char *ww_remedy_flag(ww_remedy remedy) {
    return remedies[remedy].flag;
}

const char *ww_shortage_in(const char *output, const char *folder) {
    enum { LEAST_ROOM_BYTES = 4 << 20 };
    struct statvfs disk;
    for (size_t i = 0; i < WW_COUNT_OF(shortages); i++)
        if (says_any(output, shortages[i].signs))
            return shortages[i].advice;
    bool is_full = folder && statvfs(folder, &disk) == 0 && disk.f_blocks &&
                   disk.f_bavail * disk.f_frsize < LEAST_ROOM_BYTES;
    return is_full ? shortages[0].advice : NULL;
}

const char *ww_build_advice(const char *output) {
    for (size_t i = 0; i < WW_COUNT_OF(explanations); i++)
        if (says_any(output, explanations[i].signs))
            return explanations[i].advice;
    return NULL;
}
