// Jumps, calls, the functions that CUDA provides, and launches from kernels.
#include <alloca.h>
#include <cassert>

CASE(jump_tables, ANY_SHAPE) {
    u32 value = place();
    for (u32 i = 0; i < 6; i++)
        asm volatile("{ table: .branchtargets a, b, c, a; brx.idx %1, table;"
                     "c: add.u32 %0, %0, 7; a: mul.lo.u32 %0, %0, 3; bra end;"
                     "b: not.b32 %0, %0; end: }"
                     : "+r"(value)
                     : "r"(i < 2 ? i : mix(value) >> 30));
    see(value);
}

__device__ __noinline__ u32 branching(u32 depth, u32 seed) {
    volatile u32 kept[3] = {seed, depth, 9};
    if (!depth || seed % 5 == 0)
        return seed;
    u32 left = branching(depth - 1, mix(seed));
    return left * 3 + (seed & 64 ? branching(depth - 1, left) : 0) + kept[left % 3];
}

CASE(recursion, ANY_SHAPE) {
    see(branching(thread() % 5, mix(place())));
}

struct Mixed {
    signed char tag;
    double weight;
    short parts[5];
    u8 last;
};

__device__ __noinline__ Mixed changed(Mixed from, signed char by, bool flip, u32 *count) {
    from.parts[++*count % 5] += by;
    from.weight *= flip ? -2 : 2;
    from.last += from.tag--;
    return from;
}

CASE(structures_by_value, ANY_SHAPE) {
    Mixed first = {(signed char)thread(), 0.5 * place(), {1, -2, 3, -4, 5}, 200}, last = first;
    for (u32 count = lane(); count < lane() + thread() % 4;)
        last = changed(last, -(int)lane(), count & 1, &count);
    for (int i = 0; i < 5; i++)
        see(last.parts[i] * 100 + first.parts[i]);
    see(last.tag), see(last.last), see(__double_as_longlong(last.weight));
}

__device__ u32 doubled(u32 a) { return 2 * a; }
__device__ u32 deepened(u32 a) { return branching(2, a); }
__device__ u32 shown(u32 a) { return see(a), 1; }
__device__ u32 (*functions[])(u32) = {doubled, deepened, shown, mix};

struct Shape {
    u32 side;
    __device__ virtual u32 area() const { return side * side; }
    __device__ virtual ~Shape() {}
};

struct Label {
    __device__ virtual u32 length() const = 0;
};

struct Sign : Shape, Label {
    __device__ u32 area() const override { return Shape::area() / 2; }
    __device__ u32 length() const override { return side + 1; }
};

__device__ __noinline__ u32 measure(const Shape *shape, const Label *label) {
    return shape->area() + label->length();
}

CASE(pointers_to_functions, ANY_SHAPE) {
    for (u32 i = 0; i < 3; i++)
        see(functions[i ? mix(place() + i) >> 30 : 1](place()));
    Shape shape;
    Sign sign;
    shape.side = thread(), sign.side = place();
    see(measure(thread() % 3 ? &shape : &sign, &sign));
}

__device__ __noinline__ u32 swapped(u32 *tile, u32 value) {
    tile[thread()] = value;
    asm volatile("barrier.sync 0;" ::: "memory");
    value = tile[threads() - 1 - thread()];
    asm volatile("barrier.sync 0;" ::: "memory");
    return value;
}

__device__ __noinline__ u32 swapped_deeper(u32 *tile, u32 value) {
    return value + swapped(tile, ~value);
}

CASE(barriers_in_divergent_calls, ANY_SHAPE) {
    __shared__ u32 tile[THREADS];
    u32 value = mix(place());
    for (u32 i = 0; i < 3; i++)
        value = value & 512 ? swapped(tile, value) * 3 : swapped_deeper(tile, value + i);
    see(value);
}

__device__ __noinline__ void leave_if(bool leaves) {
    if (leaves)
        asm volatile("exit;");
}

CASE(exit_in_a_call, ANY_SHAPE) {
    for (u32 i = 0; i < 4; i++) {
        leave_if(mix(place() + i) % 3 == 0);
        see(i);
    }
}

__device__ __noinline__ u32 on_the_stack(u32 count) {
    volatile u32 *items = (u32 *)alloca(count * sizeof(u32));
    for (u32 i = 0; i < count; i++)
        items[i] = mix(place() + i);
    return deepened(count) + items[count / 2] + items[count - 1];
}

CASE(stack_allocation, ANY_SHAPE) {
    see(on_the_stack(1 + thread() % 11));
    assert(lane() < 32);
}

CASE(printing, ONE_THREAD) {
    char local[] = "local";
    if (blockIdx.x)
        return;
    see(printf("printing: %d %5i|%-5u|%05d %+d % d %x %#X %#o %c%%\n", -1, 2, 3U, -4, 5, 6, 255, 255,
               8, 'c'));
    see(printf("printing: %ld %llu %llx %hd %hu\n", -1L << 40, ~0ULL, 1ULL << 50, (short)-7, 65535));
    see(printf("printing: %f %.2f %10.3e %g %G %lf %a %f\n", 1.5f, 2.25, 1e10, 1e-5, 1e20, -0.0, 1.0,
               (double)INFINITY));
    see(printf("printing: %s|%8s|%-8s|%.2s|%*d|%p\n", "text", "ab", local, "cut", 4, 7, (void *)16));
    see(printf("printing: nothing\n"));
}

#ifdef __CUDACC_RDC__
__global__ void descend(u32 *words, u32 depth, Mixed mixed) {
    atomicAdd(words, depth * blockDim.x + mixed.parts[threadIdx.x % 5]);
    if (depth && threadIdx.x < 2)
        descend<<<1, 3 + depth, 0, cudaStreamFireAndForget>>>(words, depth - 1, mixed);
}

__global__ void scale(u32 *words, u32 by) {
    words[1] = words[1] * by + words[0];
}

CASE(child_launches, ONE_THREAD, CLEAN) {
    scale<<<1, 1, 0, cudaStreamTailLaunch>>>(own<u32>(), 3);
    descend<<<2, 5>>>(own<u32>(), 3, Mixed{1, 2, {3, 4, 5, 6, 7}});
    scale<<<1, 1, 0, cudaStreamTailLaunch>>>(own<u32>(), 5);
    scale<<<1, 2000>>>(own<u32>(), 7);
    see(cudaGetLastError()), see(cudaGetLastError());
}

CASE(copies_from_kernels, ONE_THREAD) {
    cudaStream_t stream;
    see(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    scale<<<1, 1, 0, stream>>>(own<u32>(), 3);
    see(cudaMemcpyAsync(own() + 64, own() + 1, 21, cudaMemcpyDeviceToDevice, stream));
    see(cudaMemsetAsync(own() + 2, 0, 5, stream)); // an H100 wrote zeros whatever the value
    scale<<<1, 1, 0, stream>>>(own<u32>(), 5);
    see(cudaStreamDestroy(stream));
}
#endif
