// Runs the texture and surface instructions over edge and seeded coordinates, for each format and
// mode, and prints a hash of each case's results. A case that the hardware's own approximations
// decide prints numbers instead. With a file name as its argument it writes all results there.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

// Words 0 to 2 are the position, 3 the layer, 4 to 7 a level, gradient or datum, and 8 to 10 the
// second gradient or the offsets.
struct Operands {
    union {
        float f[12];
        int i[12];
    };
    unsigned long long object;
};

// clang-format off
#define D "{d0,d1,d2,d3}"
#define AT_1d "[t,{i0}]"
#define AT_2d "[t,{i0,i1}]"
#define AT_3d "[t,{i0,i1,i2,i2}]"
#define AT_a1d "[t,{i3,i0}]"
#define AT_a2d "[t,{i3,i0,i1,i1}]"
#define AT_cube AT_3d
#define AT_acube "[t,{i3,i0,i1,i2}]"
#define SAMPLE(X, g) \
    X(tex_##g, "tex." #g ".v4.f32.f32 " D "," AT_##g) \
    X(level_##g, "tex.level." #g ".v4.f32.f32 " D "," AT_##g ",i4")
#define FLAT(X, g) SAMPLE(X, g) \
    X(fetch_##g, "tex." #g ".v4.u32.s32 " D "," AT_##g) \
    X(load_zero_##g, "suld.b." #g ".b32.zero d0," AT_##g) \
    X(load_clamp_##g, "suld.b." #g ".v2.b16.clamp {h0,h1}," AT_##g "; mov.b32 d0,{h0,h1}") \
    X(store_zero_##g, "sust.b." #g ".b32.zero " AT_##g ",i4")
#define FORMS(X) \
    FLAT(X, 1d) FLAT(X, 2d) FLAT(X, 3d) FLAT(X, a1d) FLAT(X, a2d) SAMPLE(X, cube) SAMPLE(X, acube) \
    X(offset, "tex.2d.v4.f32.f32 " D "," AT_2d ",{i8,i9}") \
    X(offset_3d, "tex.level.3d.v4.f32.f32 " D "," AT_3d ",i4,{i8,i9,i10,i10}") \
    X(fetch_offset, "tex.2d.v4.f32.s32 " D "," AT_2d ",{i8,i9}") \
    X(fetch_level, "tex.level.2d.v4.f32.s32 " D "," AT_2d ",i4") \
    X(halves, "tex.2d.v4.f16.f32 {h0,h1,h2,h3}," AT_2d "; mov.b32 d0,{h0,h1}; mov.b32 d1,{h2,h3}") \
    X(pairs, "tex.2d.v2.f16x2.f32 {d0,d1}|p," AT_2d "; selp.b32 d2,1,0,p") \
    X(gather_r, "tld4.r.2d.v4.f32.f32 " D "," AT_2d) \
    X(gather_offset, "tld4.a.2d.v4.f32.f32 " D "," AT_2d ",{i8,i9}") \
    X(gather_a2d, "tld4.b.a2d.v4.f32.f32 " D "," AT_a2d) \
    X(gather_cube, "tld4.g.cube.v4.f32.f32 " D "," AT_cube) \
    X(grad_1d, "tex.grad.1d.v4.f32.f32 " D "," AT_1d ",{i4},{i8}") \
    X(grad_2d, "tex.grad.2d.v4.f32.f32 " D "," AT_2d ",{i4,i5},{i8,i9}") \
    X(grad_3d, "tex.grad.3d.v4.f32.f32 " D "," AT_3d ",{i4,i5,i6,i6},{i8,i9,i10,i10}") \
    X(grad_cube, "tex.grad.cube.v4.f32.f32 " D "," AT_cube ",{i4,i5,i6,i6},{i8,i9,i10,i10}") \
    X(sizes, "txq.width.b32 d0,[t]; txq.level.height.b32 d1,[t],i4; txq.depth.b32 d2,[t]") \
    X(surface_sizes, "suq.width.b32 d0,[t]; suq.height.b32 d1,[t]; suq.depth.b32 d2,[t]") \
    X(load_byte, "suld.b.2d.b8.clamp h0," AT_2d "; cvt.u32.u16 d0,h0") \
    X(load_wide, "suld.b.2d.v2.b64.clamp {w0,w1}," AT_2d "; mov.b64 {d0,d1},w0; mov.b64 {d2,d3},w1") \
    X(store_clamp, "sust.b.2d.b32.clamp " AT_2d ",7") \
    X(store_wide, "mov.b64 w0,{i4,i5}; sust.b.2d.b64.zero " AT_2d ",w0") \
    X(store_texel, "sust.p.2d.v4.b32.zero " AT_2d ",{i4,i5,i6,i7}") \
    X(reduce_add, "sured.b.add.2d.u32.zero " AT_2d ",i4") \
    X(reduce_min, "sured.b.min.2d.s32.clamp " AT_2d ",i4") \
    X(reduce_and, "sured.b.and.2d.b32.zero " AT_2d ",i4") \
    X(reduce_or, "sured.b.or.2d.b32.zero " AT_2d ",i4") \
    X(reduce_wide, "mov.b64 w0,{i4,i5}; sured.b.max.2d.u64.zero " AT_2d ",w0") \
    X(reduce_texel, "sured.p.max.2d.b32.zero " AT_2d ",i4")

#define READ(n) "ld.b32 i" #n ",[%0+4*" #n "];"
#define KERNEL(name, text) \
    __global__ void name##_kernel(const Operands *in, uint4 *out, unsigned long long object) { \
        const int i = blockIdx.x * blockDim.x + threadIdx.x; \
        if (i % 16 != 13) \
            asm volatile("{ .reg .b32 i<11>,d<4>; .reg .b16 h<4>; .reg .b64 t,w<2>; .reg .pred p;\n" \
                         READ(0) READ(1) READ(2) READ(3) READ(4) READ(5) READ(6) READ(7) READ(8) \
                         READ(9) READ(10) "mov.b64 t,%2; mov.b32 d0,0; mov.b32 d1,0; mov.b32 d2,0;" \
                         "mov.b32 d3,0;\n" text ";\n st.v4.b32 [%1]," D "; }" \
                         :: "l"(in + i), "l"(out + i), "l"(object ? object : in[i].object) : "memory"); \
    } \
    static const Form name{#name, name##_kernel};
// clang-format on

struct Form {
    std::string name;
    void (*kernel)(const Operands *, uint4 *, unsigned long long);
};
FORMS(KERNEL)

#define CHECK(call) check(call, __LINE__)
static void check(cudaError_t error, int line) {
    if (error != cudaSuccess) {
        std::printf("%s at line %d\n", cudaGetErrorName(error), line);
        std::exit(1);
    }
}

static uint64_t state;
static uint32_t next_random() {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state ^ state >> 32) * 0x9e3779b97f4a7c15ULL >> 32;
}
static int between(int low, int high) {
    return low + (int)(next_random() % (high - low + 1));
}
static float real(double low, double high) {
    return (float)(low + (high - low) * std::ldexp(next_random() >> 8, -24));
}

constexpr auto Signed = cudaChannelFormatKindSigned, Unsigned = cudaChannelFormatKindUnsigned,
               Float = cudaChannelFormatKindFloat;
enum Values { Bits, Ordinary, Special, Levels };
struct Format {
    std::string name;
    cudaChannelFormatDesc channels;
    Values values;
    bool normalized, srgb;
};
static const Format f32{"f32", {32, 32, 32, 32, Float}, Ordinary},
    u32{"u32", {32, 0, 0, 0, Unsigned}}, levels{"levels", {32, 0, 0, 0, Float}, Levels};
static const Format formats[] = {
    f32,
    {"f32 special", {32, 0, 0, 0, Float}, Special},
    {"f16", {16, 16, 16, 16, Float}, Ordinary},
    {"f16 special", {16, 16, 0, 0, Float}, Special},
    {"unorm8", {8, 8, 8, 8, Unsigned}, Bits, true},
    {"snorm8", {8, 8, 0, 0, Signed}, Bits, true},
    {"unorm16", {16, 0, 0, 0, Unsigned}, Bits, true},
    {"snorm16", {16, 16, 16, 16, Signed}, Bits, true},
    {"srgb", {8, 8, 8, 8, Unsigned}, Bits, true, true},
    {"srgb pair", {8, 8, 0, 0, Unsigned}, Bits, true, true},
    {"unorm8 kind", {8, 8, 8, 8, cudaChannelFormatKindUnsignedNormalized8X4}, Bits, true},
    {"snorm16 kind", {16, 0, 0, 0, cudaChannelFormatKindSignedNormalized16X1}, Bits, true},
    {"u8", {8, 0, 0, 0, Unsigned}},
    {"s8", {8, 8, 8, 8, Signed}},
    {"u16", {16, 16, 0, 0, Unsigned}},
    {"s16", {16, 0, 0, 0, Signed}},
    {"s32", {32, 32, 0, 0, Signed}},
    u32};

static uint32_t random_channel(const Format &format, int level) {
    const bool half = format.channels.x == 16;
    const uint32_t bits = next_random(), fraction = half ? 0x83ff : 0x807fffff;
    const int shift = half ? 10 : 23, top = half ? 31 : 255;
    const int special[] = {0, 0, 1, 2, top / 2, top - 1, 0, top};
    const float value = (float)level;
    uint32_t of_level;
    std::memcpy(&of_level, &value, sizeof value);
    if (format.values == Ordinary)
        return (bits & fraction) | (top / 2 + between(-6, 6)) << shift;
    if (format.values == Special)
        return (bits & (bits & 3 ? ~(fraction & fraction >> 1) & fraction : fraction)) |
               special[between(0, 7)] << shift;
    return format.values == Levels ? of_level : bits;
}

struct Shape {
    std::string name;
    cudaExtent extent;
    unsigned flags, level_count;
    cudaResourceType type;
};

// An array or memory, filled with seeded texels.
struct Image {
    const Format &format;
    const Shape shape;
    const size_t texel_bytes;
    cudaResourceDesc resource = {};
    cudaMemcpy3DParms upload = {};
    std::vector<uint8_t> bytes;

    Image(const Format &f, const Shape &s)
        : format(f), shape(s),
          texel_bytes((f.channels.x + f.channels.y + f.channels.z + f.channels.w) / 8) {
        auto &res = resource.res;
        const size_t width = s.extent.width, height = std::max<size_t>(s.extent.height, 1);
        resource.resType = s.level_count ? cudaResourceTypeMipmappedArray : s.type;
        if (s.level_count) {
            CHECK(cudaMallocMipmappedArray(&res.mipmap.mipmap, &f.channels, s.extent, s.level_count,
                                           s.flags));
            for (unsigned level = 0; level < s.level_count; level++) {
                CHECK(cudaGetMipmappedArrayLevel(&upload.dstArray, res.mipmap.mipmap, level));
                fill_array(level);
            }
        } else if (s.type == cudaResourceTypeArray) {
            CHECK(cudaMalloc3DArray(&res.array.array, &f.channels, s.extent, s.flags));
            upload.dstArray = res.array.array;
            fill_array(0);
        } else {
            void *memory;
            size_t pitch, row = width * texel_bytes;
            CHECK(cudaMallocPitch(&memory, &pitch, row, height));
            generate(width * height, 0);
            CHECK(cudaMemcpy2D(memory, pitch, bytes.data(), row, row, height, cudaMemcpyDefault));
            if (s.type == cudaResourceTypeLinear)
                res.linear = {memory, f.channels, row};
            else
                res.pitch2D = {memory, f.channels, width, height, pitch};
        }
    }

    ~Image() {
        CHECK(shape.level_count ? cudaFreeMipmappedArray(resource.res.mipmap.mipmap)
              : shape.type == cudaResourceTypeArray ? cudaFreeArray(resource.res.array.array)
                                                    : cudaFree(resource.res.linear.devPtr));
    }

    void generate(size_t texels, int level) {
        bytes.resize(texels * texel_bytes);
        for (size_t at = 0; at < bytes.size(); at += format.channels.x / 8) {
            const uint32_t value = random_channel(format, level);
            std::memcpy(&bytes[at], &value, format.channels.x / 8);
        }
    }

    void fill_array(int level) {
        cudaExtent &e = upload.extent;
        CHECK(cudaArrayGetInfo(nullptr, &e, nullptr, upload.dstArray));
        e = {e.width, std::max<size_t>(e.height, 1), std::max<size_t>(e.depth, 1)};
        generate(e.width * e.height * e.depth, level);
        upload.srcPtr = {bytes.data(), e.width * texel_bytes, e.width, e.height};
        upload.kind = cudaMemcpyDefault;
        CHECK(cudaMemcpy3D(&upload));
    }

    void download() {
        cudaMemcpy3DParms back = upload;
        std::swap(back.srcArray, back.dstArray);
        std::swap(back.srcPtr, back.dstPtr);
        CHECK(cudaMemcpy3D(&back));
    }

    int size(int dimension) const {
        const size_t sizes[] = {shape.extent.width, shape.extent.height, shape.extent.depth};
        return std::max<int>(sizes[dimension], 1);
    }

    // 0 when CUDA refuses.
    cudaTextureObject_t texture(cudaTextureDesc sampling,
                                const cudaResourceViewDesc *view = nullptr) const {
        sampling.readMode = (cudaTextureReadMode)format.normalized;
        sampling.sRGB = format.srgb;
        cudaTextureObject_t object;
        return cudaCreateTextureObject(&object, &resource, &sampling, view) ? 0 : object;
    }
};

constexpr int THREADS = 512, BLOCK = 64;
using Inputs = std::vector<Operands>;
static FILE *raw;
static Operands *device_inputs;
static uint4 *device_results;

static std::vector<uint4> launch(const Form &form, const Inputs &inputs, uint64_t object) {
    std::vector<uint4> results(THREADS);
    CHECK(cudaMemcpy(device_inputs, inputs.data(), THREADS * sizeof(Operands), cudaMemcpyDefault));
    CHECK(cudaMemset(device_results, 0, THREADS * sizeof(uint4)));
    form.kernel<<<THREADS / BLOCK, BLOCK>>>(device_inputs, device_results, object);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(results.data(), device_results, THREADS * sizeof(uint4), cudaMemcpyDefault));
    return results;
}

// The cases of one line share a hash.
struct Line {
    const std::string name;
    uint32_t hash = 2166136261u;

    explicit Line(const std::string &text) : name(text) {
        state = 1;
    }
    ~Line() {
        std::printf("%08x %s\n", hash, name.c_str());
    }

    void add(const void *data, size_t size_bytes) {
        for (size_t i = 0; i < size_bytes; i++)
            hash = (hash ^ ((const uint8_t *)data)[i]) * 16777619u;
        if (raw) {
            std::fprintf(raw, "%zu %s\n", size_bytes, name.c_str());
            std::fwrite(data, 1, size_bytes, raw);
        }
    }

    void run(const Form &form, const Inputs &inputs, uint64_t object) {
        add(launch(form, inputs, object).data(), THREADS * sizeof(uint4));
    }

    void sample(const Form &form, const Image &image, const cudaTextureDesc &sampling,
                const cudaResourceViewDesc *view = nullptr);
};

// Anywhere, on a boundary of the fixed-point grid or a bit beside it, or an odd value.
static float position(int size, bool normalized) {
    static const float odd[] = {0,      -0.0f,   NAN,    INFINITY, -INFINITY, 1e30f,  -3e9f,
                                1e-40f, -1e-40f, -1e-9f, 1,        -1,        1000.3f};
    const int kind = between(0, 15);
    if (kind == 0)
        return odd[between(0, 12)];
    const float texels = kind < 4    ? real(-2.0 * size, 3.0 * size)
                         : kind < 11 ? real(0, size)
                         : kind < 14 ? between(-512, 512 * size + 512) / 512.0f
                                     : (float)between(-size, 2 * size);
    const float value = normalized ? texels / size : texels;
    return kind < 11 || between(0, 1) ? value : std::nextafter(value, between(0, 1) ? 1e9f : -1e9f);
}

// The largest component is a power of two, as the hardware's reciprocal of others is approximate.
static void direction(Operands &in) {
    const float scale = std::ldexp(1.0f, between(-3, 3));
    for (int d = 0; d < 3; d++)
        in.f[d] = scale * (between(0, 7) ? real(-1, 1) : (float)between(-1, 1));
    in.f[between(0, 2)] = between(0, 1) ? scale : -scale;
}

static Inputs operands_for(const Form &form, const Image &image, bool normalized) {
    Inputs inputs(THREADS);
    const bool is_integer = form.name.find("fetch") == 0 || form.name == "sizes";
    for (Operands &in : inputs) {
        for (int d = 0; d < 3; d++) {
            if (is_integer)
                in.i[d] = between(-1, image.size(d));
            else
                in.f[d] = position(image.size(d), normalized);
            in.i[8 + d] = between(-8, 7) * (form.name == "gather_offset" ? 4 : 1);
        }
        if (form.name.find("cube") != std::string::npos)
            direction(in);
        in.i[3] = between(-1, 4);
        if (is_integer)
            in.i[4] = between(-1, 5);
        else
            in.f[4] = real(-0.5, image.shape.level_count + 0.5);
    }
    return inputs;
}

void Line::sample(const Form &form, const Image &image, const cudaTextureDesc &sampling,
                  const cudaResourceViewDesc *view) {
    const cudaTextureObject_t object = image.texture(sampling, view);
    const Inputs inputs = operands_for(form, image, sampling.normalizedCoords);
    const cudaError_t refusal = cudaGetLastError();
    if (refusal)
        add(&refusal, sizeof refusal);
    else
        run(form, inputs, object);
    CHECK(cudaDestroyTextureObject(object));
}

static cudaTextureDesc sampler(int edge, bool linear, bool normalized) {
    cudaTextureDesc sampling = {};
    std::fill_n(sampling.addressMode, 3, (cudaTextureAddressMode)edge);
    sampling.filterMode = (cudaTextureFilterMode)linear;
    sampling.normalizedCoords = normalized;
    sampling.maxMipmapLevelClamp = 99;
    for (float &channel : sampling.borderColor)
        channel = real(-1.2, 1.2);
    return sampling;
}

constexpr unsigned Layered = cudaArrayLayered, Cubemap = cudaArrayCubemap;
static const Shape row{"row", {7}}, plane{"plane", {13, 6}}, volume{"volume", {5, 6, 7}},
    rows{"rows", {7, 0, 3}, Layered}, planes{"planes", {6, 5, 3}, Layered},
    cube{"cube", {5, 5, 6}, Cubemap}, cubes{"cubes", {4, 4, 18}, Cubemap | Layered},
    buffer{"buffer", {50}, 0, 0, cudaResourceTypeLinear},
    pitched{"pitched", {9, 5}, 0, 0, cudaResourceTypePitch2D}, pyramid{"pyramid", {21, 12}, 0, 4};

struct Use {
    Shape shape;
    Form form;
};

static void addressing() {
    const Use uses[] = {{row, tex_1d},
                        {plane, tex_2d},
                        {volume, tex_3d},
                        {rows, tex_a1d},
                        {planes, tex_a2d},
                        {cube, tex_cube},
                        {cubes, tex_acube},
                        {pitched, tex_2d},
                        {plane, tex_1d},
                        {plane, offset},
                        {volume, offset_3d},
                        {plane, gather_r},
                        {plane, gather_offset},
                        {planes, gather_a2d},
                        {cube, gather_cube},
                        {pyramid, level_2d},
                        {{"texel", {1, 1}}, offset},
                        {{"8192 wide", {8192}}, tex_1d},
                        {{"8193 wide", {8193, 3}}, tex_2d},
                        {{"65536 wide", {65536}}, tex_1d},
                        {{"65537 wide", {65537}}, tex_1d},
                        {{"9001 high", {3, 9001}}, tex_2d},
                        {{"2047 deep", {1, 1, 2047}}, tex_3d},
                        {{"2049 deep", {3, 3, 2049}}, tex_3d},
                        {{"9001 deep", {1, 1, 9001}}, tex_3d},
                        {{"16385 deep", {1, 1, 16385}}, tex_3d},
                        {{"wide volume", {9001, 3, 3}}, tex_3d},
                        {{"wide pyramid", {9001, 5}, 0, 3}, level_2d},
                        {{"one level", {9, 5}, 0, 1}, level_2d}};
    for (const Use &use : uses)
        for (bool linear : {false, true}) {
            Line line(use.form.name + " " + use.shape.name + (linear ? " linear" : " point"));
            const Image image(f32, use.shape);
            for (int mode = 0; mode < (use.shape.flags & Cubemap ? 16 : 8); mode++) {
                cudaTextureDesc sampling = sampler(mode & 3, linear, mode & 4);
                sampling.seamlessCubemap = mode >> 3;
                line.sample(use.form, image, sampling);
            }
        }
}

static void texel_formats() {
    const Use uses[] = {{row, tex_1d},       {plane, tex_2d},  {volume, tex_3d},
                        {plane, halves},     {plane, pairs},   {plane, gather_r},
                        {pyramid, level_2d}, {cube, tex_cube}, {buffer, fetch_1d}};
    for (const Format &format : formats) {
        Line line("format " + format.name);
        const bool filters = format.normalized || format.values != Bits;
        for (const Use &use : uses) {
            if (use.shape.name == "buffer" && format.channels.f > Float)
                continue;
            const Image image(format, use.shape);
            for (int mode = 0; mode < (filters ? 4 : 2); mode++) {
                cudaTextureDesc sampling = sampler(mode & 1 ? 3 : 1, mode & 2, true);
                sampling.mipmapFilterMode = cudaFilterModeLinear;
                sampling.seamlessCubemap = use.shape.flags & Cubemap ? 1 : 0;
                line.sample(use.form, image, sampling);
            }
        }
    }
}

static void mipmaps() {
    const Use uses[] = {{{"row", {19}, 0, 5}, level_1d},
                        {pyramid, level_2d},
                        {pyramid, tex_2d},
                        {pyramid, gather_r},
                        {{"volume", {9, 6, 11}, 0, 4}, level_3d},
                        {{"rows", {9, 0, 3}, Layered, 3}, level_a1d},
                        {{"planes", {9, 8, 3}, Layered, 3}, level_a2d},
                        {{"cube", {8, 8, 6}, Cubemap, 4}, level_cube},
                        {{"cubes", {6, 6, 12}, Cubemap | Layered, 3}, level_acube}};
    for (const Use &use : uses) {
        Line line("mipmapped " + use.form.name + " " + use.shape.name);
        const Image image(f32, use.shape);
        for (int mode = 0; mode < 8; mode++) {
            cudaTextureDesc sampling = sampler(mode & 4 ? 1 : 0, mode & 1, true);
            sampling.mipmapFilterMode = (cudaTextureFilterMode)(mode >> 1 & 1);
            if (mode & 4) {
                sampling.mipmapLevelBias = real(-1, 1);
                sampling.minMipmapLevelClamp = real(0, 1.5);
                sampling.maxMipmapLevelClamp = real(1.5, 3);
                sampling.seamlessCubemap = use.shape.flags & Cubemap ? 1 : 0;
            }
            line.sample(use.form, image, sampling);
        }
    }
}

// Each texel holds its level, so a result is the level of detail, here in 256ths.
static void gradients() {
    const Use uses[] = {{{"", {100}, 0, 7}, grad_1d},
                        {{"", {64, 32}, 0, 7}, grad_2d},
                        {{"", {32, 16, 32}, 0, 6}, grad_3d},
                        {{"", {64, 64, 6}, Cubemap, 7}, grad_cube}};
    for (const Use &use : uses) {
        state = 1;
        const Image image(levels, use.shape);
        cudaTextureDesc sampling = sampler(0, false, true);
        sampling.mipmapFilterMode = cudaFilterModeLinear;
        const cudaTextureObject_t object = image.texture(sampling);
        Inputs inputs(THREADS);
        for (Operands &in : inputs) {
            const float scale = std::ldexp(1.0f, between(-5, -2));
            for (int d = 0; d < 3; d++) {
                in.f[d] = real(-0.4, 0.4);
                in.f[4 + d] = scale * real(-1, 1);
                in.f[8 + d] = scale * real(-1, 1);
            }
            in.f[between(0, 2)] = real(1, 1.5);
        }
        std::printf("detail %s:", use.form.name.c_str());
        const std::vector<uint4> results = launch(use.form, inputs, object);
        for (int i = 0; i < 48; i++)
            std::printf(" %d", (int)(((const float *)&results[i])[0] * 256));
        std::printf("\n");
        CHECK(cudaDestroyTextureObject(object));
    }
}

// Also with instructions that are made for another kind of image.
static void fetches_and_sizes() {
    for (const Shape &shape : {row, plane, volume, rows, planes, cube, cubes, buffer, pitched}) {
        Line line("every geometry on " + shape.name);
        const Image image(u32, shape);
        for (const Form &form : {fetch_1d, fetch_2d, fetch_3d, fetch_a1d, fetch_a2d, fetch_offset,
                                 tex_1d, tex_2d, tex_3d, tex_a1d, tex_a2d, tex_cube, sizes})
            line.sample(form, image, sampler(1, false, false));
    }
    Line line("fetch_level pyramid");
    const Image image(u32, pyramid);
    line.sample(fetch_level, image, sampler(3, false, true));
    line.sample(sizes, image, sampler(3, false, true));
}

static void views_and_mixed_objects() {
    Line line("views and mixed objects");
    const Image layered(u32, {"", {9, 8, 4}, Layered, 3}), first(f32, plane), second(f32, pitched);
    for (const cudaResourceViewDesc &view :
         {cudaResourceViewDesc{cudaResViewFormatSignedChar4, 9, 8, 4, 0, 2, 0, 3},
          cudaResourceViewDesc{cudaResViewFormatUnsignedShort2, 9, 8, 4, 1, 2, 0, 3},
          cudaResourceViewDesc{cudaResViewFormatFloat1, 9, 8, 4, 0, 1, 1, 2}})
        line.sample(level_a2d, layered, sampler(1, false, true), &view);

    const cudaTextureObject_t objects[] = {first.texture(sampler(0, true, true)),
                                           first.texture(sampler(3, false, true)),
                                           second.texture(sampler(2, true, true))};
    Inputs inputs = operands_for(tex_2d, first, true);
    for (Operands &in : inputs)
        in.object = objects[between(0, 2)];
    line.run(tex_2d, inputs, 0);
    for (cudaTextureObject_t object : objects)
        CHECK(cudaDestroyTextureObject(object));
}

// x is a multiple of `unit`. What is stored depends only on the place, so its order cannot matter.
static void on_surface(Line &line, const Form &form, const Format &format, Shape shape, int unit) {
    shape.flags |= cudaArraySurfaceLoadStore;
    Image image(format, shape);
    const bool by_texel = form.name.find("texel") != std::string::npos;
    const int width = by_texel ? image.size(0) : image.size(0) * (int)image.texel_bytes / unit;
    const bool stores = form.name.find("store") == 0;
    Inputs inputs(THREADS);
    for (Operands &in : inputs) {
        in.i[0] = unit * between(-2, width + 1);
        in.i[1] = shape.extent.height ? between(-1, image.size(1)) : 0;
        in.i[2] = in.i[3] = shape.extent.depth ? between(-1, image.size(2)) : 0;
        const uint64_t saved = state;
        if (stores)
            state = in.i[0] * 10007 + in.i[1] * 101 + in.i[2];
        for (int i = 4; i < 8; i++)
            if (format.normalized || format.values != Bits) {
                const int exponent = between(-1, 1) * 17 * (i & 1);
                in.f[i] = std::ldexp(real(-1.2, 1.2), exponent);
            } else {
                in.i[i] = (int)next_random() >> between(0, 30);
            }
        state = stores ? saved : state;
    }
    cudaSurfaceObject_t object;
    CHECK(cudaCreateSurfaceObject(&object, &image.resource));
    line.run(form, inputs, object);
    CHECK(cudaDestroySurfaceObject(object));
    image.download();
    line.add(image.bytes.data(), image.bytes.size());
}

static void surfaces() {
#define ACCESSES(g)                                                                                \
    { load_zero_##g, load_clamp_##g, store_zero_##g, surface_sizes }
    const std::pair<Shape, std::vector<Form>> uses[] = {
        {row, ACCESSES(1d)},   {plane, ACCESSES(2d)},   {volume, ACCESSES(3d)},
        {rows, ACCESSES(a1d)}, {planes, ACCESSES(a2d)}, {cube, ACCESSES(a2d)},
        {cubes, ACCESSES(a2d)}};
    for (const auto &use : uses) {
        Line line("surface " + use.first.name);
        for (const Form &form : use.second)
            on_surface(line, form, u32, use.first, 4);
    }
    const std::pair<Form, int> sized[] = {
        {load_byte, 1},  {load_wide, 16}, {store_clamp, 4}, {store_wide, 8},  {reduce_add, 4},
        {reduce_min, 4}, {reduce_and, 4}, {reduce_or, 4},   {reduce_wide, 8}, {reduce_texel, 1}};
    for (const auto &use : sized) {
        Line line("surface " + use.first.name);
        on_surface(line, use.first, u32, {"", {22, 9}}, use.second);
        on_surface(line, use.first, {"", {32, 0, 0, 0, Signed}}, plane, use.second);
    }
    Line line("surface store_texel");
    for (const Format &format : formats)
        if (format.normalized == (format.channels.f > Float))
            on_surface(line, store_texel, format, plane, 1);
}

int main(int argc, char **argv) {
    raw = argc > 1 ? std::fopen(argv[1], "wb") : nullptr;
    CHECK(cudaMalloc(&device_inputs, THREADS * sizeof(Operands)));
    CHECK(cudaMalloc(&device_results, THREADS * sizeof(uint4)));
    addressing();
    texel_formats();
    mipmaps();
    fetches_and_sizes();
    views_and_mixed_objects();
    gradients();
    surfaces();
    CHECK(cudaFree(device_inputs));
    CHECK(cudaFree(device_results));
    return raw && std::fclose(raw);
}
