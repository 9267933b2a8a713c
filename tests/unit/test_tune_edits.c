/* The text that each kind of edit proposes, from small sources and a made-up run of a kernel `k`.
 */
#include "tune/edits/edits.h"
#include "unit.h"

#include <string.h>

typedef struct {
    const ww_edit *edit;
    const char *source;
    uint32_t block[3], grid[3];
    const char *to; /* the move's value, or NULL for one that has none */
    const char
        *expected; /* parts of the result, separated by `@`; NULL when nothing may be built */
} example;

#define GUARDED                                                                                    \
    "__global__ void k(float *a, int n) {\n"                                                       \
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) a[i] = 1;\n}\n"
#define PLANE                                                                                      \
    "__global__ void k(float *a, int w, int h) {\n"                                                \
    "  int r = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y * blockDim.y + "              \
    "threadIdx.y;\n"                                                                               \
    "  if (r < h && c < w) a[r * w + c] = 1;\n}\n"
#define BODY(code)                                                                                 \
    "__global__ void k(float *a, float *b, float s, int n) {\n  int i = threadIdx.x;\n" code "\n}" \
    "\n"
#define BLOCK_32(source, expected)                                                                 \
    { &ww_edit_block_size, source, {32, 1, 1}, {64, 1, 1}, "256", expected }
#define PLAIN(edit, source, expected)                                                              \
    { &ww_edit_##edit, source, {256, 1, 1}, {4096, 1, 1}, NULL, expected }
#define VALUED(edit, source, to, expected)                                                         \
    { &ww_edit_##edit, source, {256, 1, 1}, {4, 1, 1}, to, expected }

static const example block_sizes[] = {
    BLOCK_32(GUARDED "void f(int n, int t) { k<<<n / t + 1, t>>>(a, n); }\nvoid g() { int b = "
                     "atoi(s); f(9, b); }",
             "b = 256;"),
    BLOCK_32(GUARDED "void f(int m) { int n = m / 32; k<<<(n + 31) / 32, 32>>>(a, n); }",
             "m / 32;@255) / 256"),
    BLOCK_32("#define B 32\n" GUARDED "void f(int n) { k<<<(n + B - 1) / B, B>>>(a, n); }",
             "B 256\n"),
    BLOCK_32(GUARDED "void f(int n) { k<<<(n + 31) / 32, 32>>>(a, n); }", "(n + 255) / 256, 256>"),
    BLOCK_32(GUARDED
             "void f(int n) { int g = (n + 32 - 1) / 32; k<<<g, 32>>>(a, n); k<<<g, 32>>>(b, n); }",
             "(n + 256 - 1) / 256; k<<<g, 256>>>(a, n); k<<<g, 256>"),
    BLOCK_32(GUARDED "void f(int n) { k<<<ceil(n / 32.0), 32u>>>(a, n); }", "n / 256.0), 256u>"),
    BLOCK_32(GUARDED "void f(int n) { constexpr int t = 1 << 5; k<<<up(n, t), t>>>(a, n); }",
             "t = 256;"),
    BLOCK_32(
        GUARDED
        "int main(int c, char **v) { int t = c > 2 ? atoi(v[2]) : 32; k<<<n / t + 1, t>>>(a, n); }",
        "atoi(v[2]) : 256;"),
    BLOCK_32(GUARDED "int main(int c, char **v) { int t = atoi(v[1]); k<<<n / t + 1, t>>>(a, n); }",
             "t = 256;"),
    BLOCK_32(
        GUARDED
        "int pick() { return 32; }\nvoid f(int n) { int t = pick(); k<<<n / t + 1, t>>>(a, n); }",
        "t = 256;"),
    BLOCK_32(BODY("for (; i < n; i += blockDim.x) a[i] = 1;") "void f() { int n = atoi(s); k<<<9, "
                                                              "n>>>(a, b, 0, n); }",
             "atoi(s); k<<<9, 256>"),
    BLOCK_32(GUARDED "void f(int n) { int t = p.warpSize; k<<<n / t + 1, t>>>(a, n); }",
             "t = 256;"),
    BLOCK_32("#ifdef BIG\n#define B 512\n#else\n#define B 32\n#endif\n" GUARDED
             "void f(int n) { dim3 b = dim3(B), g((n + b.x - 1) / b.x); k<<<g, b>>>(a, n); }",
             "B 512\n#else\n#define B 256"),
    BLOCK_32(GUARDED "template <int T> void f(int n) { k<<<(n + T - 1) / T, T>>>(a, n); }\nvoid "
                     "g() { f<32>(9); }",
             "f<256>(9)"),
    BLOCK_32(
        GUARDED
        "enum { T = 32 };\nvoid f(int n, int t) { cudaLaunchKernel((void *)k, n / t + 1, t, p); }\n"
        "void g() { f(32, T); }",
        "T = 256 }@f(32, T)"),
    BLOCK_32(GUARDED "void f(int n) { int t = 32; k<<<n / t, t>>>(a, n); }", "(n + t - 1) / t"),
    BLOCK_32(GUARDED "#define G 64\nvoid f(int n) { k<<<G, 32>>>(a, n); }", "G 8\n@G, 256>"),
    BLOCK_32(GUARDED "void f(int n) { k<<<1, 32>>>(a, n); }", NULL),
    BLOCK_32("__global__ void __launch_bounds__(32) k(float *a, int n) {\n  __shared__ float "
             "s[32], t[32];\n"
             "  int i = blockIdx.x * 32 + threadIdx.x; if (i < n) s[threadIdx.x] = t[i % 32];\n}\n"
             "void f(int n) { k<<<(n + 31) / 32, 32, 32 * sizeof(float)>>>(a, n); }",
             "bounds__(256)@t[32]@x * 256 +@i % 32@256, 256 * sizeof"),
    BLOCK_32("#define B 32\n" GUARDED "__global__ void idle() {}\n"
             "void f(int n) { k<<<n / B + 1, B>>>(a, n); if (never) idle<<<1, B>>>(); }",
             NULL),
    {&ww_edit_block_size,
     "__global__ void k(float *a, int n) { int i = blockIdx.x; if (i < n) a[i] = 1; }\n"
     "void f(int n) { k<<<n, 1>>>(a, n); }",
     {1, 1, 1},
     {999, 1, 1},
     "256",
     "i = blockIdx.x * blockDim.x + threadIdx.x;@(n + 255) / 256, 256>"},
    {&ww_edit_block_size,
     PLANE "void f() { dim3 b(8, 8), g((h + 7) / 8, (w + 7) / 8); k<<<g, b>>>(a, w, h); }",
     {8, 8, 1},
     {9, 9, 1},
     "32x4",
     "b(32, 4), g((h + 31) / 32, (w + 3) / 4)"},
    VALUED(grid_size,
           BODY("for (; i < n; i += gridDim.x * blockDim.x) a[i] = 1;") "void f() { k<<<4, "
                                                                        "256>>>(a); }",
           "1024", "<<<1024, 256>"),
    VALUED(tile_size,
           "#define ITEMS 2\n#define ROUNDS 2\n" BODY(
               "a[ITEMS] = ROUNDS;") "void f() { k<<<n / (256 * ITEMS), 256>>>(a); }",
           "4", "ITEMS 4\n#define ROUNDS 2"),
};

static const example memory_edits[] = {
    PLAIN(swap_axes, PLANE "void f() { dim3 b(8, 4), g(h / b.x, w / b.y); k<<<g, b>>>(a, w, h); }",
          "r = blockIdx.y * blockDim.y + threadIdx.y@b(4, 8), g(w / b.x, h / b.y)"),
    PLAIN(swap_axes, PLANE "void f() { dim3 b(8, 4), g(2, 3); k<<<g, b>>>(a); other<<<g, b>>>(); }",
          "k<<<dim3(g.y, g.x), dim3(b.y, b.x)>>>(a); other<<<g, b>"),
    PLAIN(swap_axes, BODY("if (i >= w * h) return; int r = i % h, c = i / h;"),
          "r = i / w, c = i % w;"),
    VALUED(padding, BODY("__shared__ float t[T][T];"), "1", "t[T][T + 1];"),
    VALUED(padding, BODY("__shared__ float t[T].x;"), "1", NULL),
    VALUED(padding, BODY("__shared__ float t[T * T]; a[i] = t[i * T + n];"), "1",
           "t[T * (T + 1)];@t[i * (T + 1) + n]"),
    PLAIN(accumulator,
          BODY("  a[i] = 0;\n  for (int j = 0; j < n; j++)\n    a[i] += b[j]; // sum\r"),
          "  float a_acc = 0;\n@a_acc += b[j]; // sum\r\n  a[i] = a_acc;\r\n"),
    PLAIN(accumulator, BODY("if (n) for (int j = 0; j < n; j++) a[i] = a[i] + b[j]; else s = 0;"),
          "if (n) { float a_acc = a[i]; for@a_acc = a_acc + b[j]; a[i] = a_acc; } else"),
    PLAIN(accumulator,
          "#define AT(r, c) ((r) * n + (c))\n" BODY(
              "for (int j = 0; j < n; j++) a[AT(i, 0)] += b[j];\n"
              "for (int j = 0; j < n; j++) a[AT(i, 1)] += b[j];"),
          "a[AT(i, 0)] = a_acc;@a[AT(i, 1)] = a_acc2;"),
    PLAIN(accumulator, BODY("for (int j = 0; j < n; j++) a[i] += a[j];"), NULL),
    PLAIN(accumulator, BODY("for (int j = 0; j < n; j++) if (i < n) a[i] += b[j];"), NULL),
    PLAIN(accumulator, BODY("for (; i < n; i++) a[i] += b[0];"), NULL),
    PLAIN(restrict_pointers,
          "__global__ void k(float*, float* b, float, int);\n" BODY("a[i] = b[i];"),
          "(float*__restrict__ , const float* __restrict__ b@(float *__restrict__ a, const float "
          "*__restrict__ b"),
    PLAIN(restrict_pointers, BODY("a[i] = b[i];") "void f() { k<<<1, 1>>>(p, p, 0, 0); }", NULL),
    PLAIN(constant_memory, "__constant__ float t[9];\n" BODY("a[i] = t[i];"),
          "__device__ float t[9]"),
    PLAIN(constant_memory, "__device__ __constant__ float t[9];\n" BODY("a[i] = t[i];"),
          "__device__ float t[9]"),
    PLAIN(constant_memory, "__device__ float t[9];\n" BODY("a[i] = t[n];"),
          "__constant__ float t[9]"),
    PLAIN(
        constant_memory,
        BODY("a[i] = b[n];") "void f() { float *d; cudaMalloc(&d, 36);\n"
                             "cudaMemcpy(d, h, 9 * sizeof(float), up); k<<<1, 1>>>(a, d, 0, 0); }",
        "__constant__ float c_b[9];@= c_b[n]@cudaMemcpyToSymbol(c_b, h, 9 * sizeof(float), 0, up)"),
};

static const example arithmetic_edits[] = {
    PLAIN(single_precision,
          "#define DT 0.1\n" BODY(
              "float z = 0.0; if (s > 1e-3) a[i] = std::exp(-0.5 * s) * DT + sqrt(s);"),
          "z = 0.0;@1e-3f@= expf(-0.5f * s) * (float)DT + sqrt(s)"),
    PLAIN(single_precision,
          "typedef double real;\n" BODY("real t = 0.1 * s; a[i] = t * 0.3; b[i] = s * 1e-60;"),
          NULL),
    PLAIN(power, BODY("a[i] = s / pow(s - b[i], 2) + powf(s, -0.5f) + powf(i, 3.0f);"),
          "s / ((s - b[i]) * (s - b[i])) + rsqrtf(s) + (float)i * (float)i * (float)i;"),
    PLAIN(power, BODY("  s += pow(a[i] - b[i], 2);"),
          "  float base = a[i] - b[i];\n  s += base * base;"),
    PLAIN(power, BODY("a[i] = pow(b[i++], 2) + pow(s, 2.2) + pow(s, n);"), NULL),
    PLAIN(reciprocal, BODY("a[i] = 1.0f / sqrtf(s) + b[i] / 9 + n / 3 + s / b[i];"),
          "= rsqrtf(s) + b[i] * (1.0f / 9) + n / 3 + s / b[i];"),
    PLAIN(reciprocal, BODY("  float d = sqrtf(s);\n  a[i] = b[i] / (d * d);"),
          "\n  float inv_d = rsqrtf(s);\n@b[i] * (inv_d * inv_d)"),
    PLAIN(reciprocal, BODY("for (int j = 0; j < n; j++) a[j] /= s;"), "a[j] *= (1.0f / s);"),
    VALUED(unroll, BODY("#pragma unroll 1\nfor (int j = 0; j < n; j++) s += b[j];"), "8",
           "#pragma unroll 8\n"),
    {&ww_edit_registers,
     BODY("") "void f() { k<<<n, 256>>>(a); }",
     {256, 1, 1},
     {4096, 1, 1},
     "at most 64, spilling to shared memory",
     "void __launch_bounds__(256, 4) k(@enable_smem_spilling"},
};

static ww_version version_of(ww_arena *arena, const char *source, size_t size_bytes) {
    ww_cu_file *file = WW_NEW(arena, ww_cu_file, 1);
    *file = (ww_cu_file){"/app.cu", "app.cu", .bytes = ww_arena_strndup(arena, source, size_bytes),
                         .size_bytes = size_bytes};
    ww_version version = {0};
    WW_PUSH(arena, &version, file);
    return version;
}

static ww_moves moves_for(ww_arena *arena, const example *given, ww_version version) {
    ww_seen_kernel *kernel = WW_NEW(arena, ww_seen_kernel, 1);
    *kernel = (ww_seen_kernel){"k", .ns = 1000, .registers = 70};
    ww_seen_shape shape = {0};
    memcpy(shape.block, given->block, sizeof shape.block);
    memcpy(shape.grid, given->grid, sizeof shape.grid);
    WW_PUSH(arena, &kernel->shapes, shape);
    ww_outcome outcome = {0};
    WW_PUSH(arena, &outcome.kernels, kernel);
    ww_space space = {.kinds = UINT32_MAX};
    ww_error err;
    assert_true(ww_gpu_load("h100", &space.gpu, &err));
    return ww_space_moves(arena, &space, version, &outcome);
}

static void check(const example *given) {
    ww_arena arena = {0};
    ww_version version = version_of(&arena, given->source, strlen(given->source));
    ww_moves moves = moves_for(&arena, given, version);
    const char *result = NULL;
    for (size_t i = 0; i < moves.count && !result; i++) {
        const ww_move *move = moves.items[i];
        if (move->edit == given->edit && !move->refusal &&
            (!given->to || (move->to && strcmp(move->to, given->to) == 0)))
            result = ww_version_splice(&arena, version, move->splices).items[0]->bytes;
    }
    if (!result != !given->expected)
        fail_msg("%s made\n%s\nof\n%s", given->edit->name, result ? result : "nothing",
                 given->source);
    char *rest = result ? ww_arena_strdup(&arena, given->expected) : NULL;
    for (const char *part; (part = strsep(&rest, "@"));)
        if (!strstr(result, part))
            fail_msg("`%s` is not in\n%s", part, result);
    ww_arena_release(&arena);
}

WW_TEST(test_block_sizes_in_every_style) {
    for (size_t i = 0; i < WW_COUNT_OF(block_sizes); i++)
        check(&block_sizes[i]);
}

WW_TEST(test_memory_edits) {
    for (size_t i = 0; i < WW_COUNT_OF(memory_edits); i++)
        check(&memory_edits[i]);
}

WW_TEST(test_arithmetic_edits) {
    for (size_t i = 0; i < WW_COUNT_OF(arithmetic_edits); i++)
        check(&arithmetic_edits[i]);
}

WW_TEST(test_what_is_no_code_is_passed_over) {
    check(&(example)BLOCK_32("\xef\xbb\xbf// k<<<1, 32>>>( \\\n{\n#if 0\n{ it's\n#endif\nauto s = "
                             "R\"x(\" { )x\";\n" GUARDED
                             "#ifdef A\nvoid f(int n) {\n#else\nvoid f(long n) {\n#endif\n/* } */ "
                             "k<<<n / 32 + 1, 32>>>(a, '}'); }",
                             "// k<<<1, 32>@n / 256 + 1, 256>"));
}

/* Every source, cut short anywhere or with any one byte gone, still gives moves that can be made.
 */
static void survive(const example *given) {
    size_t length = strlen(given->source);
    for (size_t i = 0; i < 2 * length; i++) {
        ww_arena arena = {0};
        char *damaged = ww_arena_strdup(&arena, given->source);
        memmove(damaged + i / 2, damaged + i / 2 + 1, length - i / 2);
        ww_version version = version_of(&arena, damaged, i % 2 ? i / 2 : length - 1);
        ww_moves moves = moves_for(&arena, given, version);
        for (size_t k = 0; k < moves.count; k++)
            assert_true(
                ww_version_splice(&arena, version, moves.items[k]->splices).items[0]->size_bytes <
                2 * length + 200);
        ww_arena_release(&arena);
    }
}

WW_TEST(test_an_empty_extent_is_not_replaced) {
    check(&(example)PLAIN(
        swap_axes, PLANE "void f() { dim3 b(8, , 1), g(h / b.x, w / b.y); k<<<g, b>>>(a, w, h); }",
        "b(8, , 1)@k<<<dim3(g.y, g.x), dim3(b.y, b.x, b.z)>>>"));
}

/* An extent is respelt in a copy of its text, which ends at a NUL. */
WW_TEST(test_a_nul_inside_an_extent) {
    static const char source[] = PLANE
        "void f() { dim3 b(8, 4), g(h\0/ 1 / 1 / 1 / 1 / b.x, w / b.y); k<<<g, b>>>(a, w, h); }";
    ww_arena arena = {0};
    ww_version version = version_of(&arena, source, sizeof source - 1);
    assert_true(moves_for(&arena, &(example)PLAIN(swap_axes, source, NULL), version).count > 0);
    ww_arena_release(&arena);
}

WW_TEST(test_damaged_sources) {
    for (size_t i = 0; i < WW_COUNT_OF(block_sizes); i++)
        survive(&block_sizes[i]);
    for (size_t i = 0; i < WW_COUNT_OF(memory_edits); i++)
        survive(&memory_edits[i]);
    for (size_t i = 0; i < WW_COUNT_OF(arithmetic_edits); i++)
        survive(&arithmetic_edits[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_block_sizes_in_every_style),
        cmocka_unit_test(test_memory_edits),
        cmocka_unit_test(test_arithmetic_edits),
        cmocka_unit_test(test_what_is_no_code_is_passed_over),
        cmocka_unit_test(test_an_empty_extent_is_not_replaced),
        cmocka_unit_test(test_a_nul_inside_an_extent),
        cmocka_unit_test(test_damaged_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
