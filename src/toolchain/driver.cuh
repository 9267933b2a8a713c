/* The buffers of the program that --launch asks for. This comes after the user's source, so its
 * names avoid those that people give to macros. */
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <type_traits>

namespace warpwise {

inline void fail(const char *what, const char *why) {
    std::fprintf(stderr, "--launch: %s: %s\n", what, why);
    std::exit(1);
}

inline void check(const char *what, cudaError_t status) {
    if (status != cudaSuccess)
        fail(what, cudaGetErrorString(status));
}

/* From 0 up to 1, and the same in every run. */
inline double next_random() {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return double(state >> 40) / (1 << 24);
}

/* The numbers that an element is made of: itself, the members of a vector, or else floats. */
template <class Element, class = void> struct Parts {
    using Number =
        typename std::conditional<sizeof(Element) % sizeof(float) == 0, float, unsigned char>::type;
};
template <class Element>
struct Parts<Element,
             typename std::enable_if<std::is_convertible<Element, float>::value &&
                                     std::is_constructible<Element, double>::value>::type> {
    using Number = Element;
};
template <class Element> struct Parts<Element, decltype(void(sizeof(Element::x)))> {
    using Number = typename Parts<decltype(Element::x)>::Number;
};

struct Copy {
    void *host, *device;
    size_t bytes;
    Copy *earlier;
};
static Copy *copies;

template <class Element> struct Buffer {
    using Number = typename Parts<Element>::Number;
    size_t elements, numbers;
    Number *host;

    explicit Buffer(long long wanted)
        : elements(size_t(wanted)), numbers(elements * (sizeof(Element) / sizeof(Number))),
          host(static_cast<Number *>(wanted > 0 ? std::calloc(elements, sizeof(Element))
                                                : nullptr)) {
        if (!host)
            fail("a buffer", wanted > 0 ? "it does not fit in memory" : "it has no elements");
    }

    Element *upload() const {
        copies = new Copy{host, nullptr, elements * sizeof(Element), copies};
        check("a buffer", cudaMalloc(&copies->device, copies->bytes));
        check("a buffer", cudaMemcpy(copies->device, host, copies->bytes, cudaMemcpyHostToDevice));
        return static_cast<Element *>(copies->device);
    }

    template <class Function> Element *fill(Function value_at) const {
        for (size_t place = 0; place < numbers; place++)
            host[place] = value_at(place);
        return upload();
    }

    Element *all(double value) const {
        return fill([=](size_t) { return Number(value); });
    }

    Element *range() const {
        using Counter =
            typename std::conditional<std::is_integral<Number>::value, size_t, double>::type;
        return fill([](size_t place) { return Number(Counter(place)); });
    }

    /* Integers are below the number of elements, so that they can serve as indices. */
    Element *random() const {
        bool whole = std::is_integral<Number>::value;
        double bound = whole ? double((std::numeric_limits<Number>::max)()) + 1 : 1;
        bound = whole && double(elements) < bound ? double(elements) : bound;
        return fill([=](size_t) {
            double value = next_random() * bound;
            return Number(whole ? double((long long)value) : value);
        });
    }

    /* A buffer of vectors or structures takes the file's numbers one by one. */
    template <class Stored> Element *read(const char *path, long offset, size_t stored) const {
        using StoredNumber = typename Parts<Stored>::Number;
        using Between = typename std::conditional<std::is_integral<StoredNumber>::value,
                                                  StoredNumber, double>::type;
        if (stored * (sizeof(Stored) / sizeof(StoredNumber)) != numbers)
            fail(path, "its number of elements is not the buffer's");
        std::FILE *file = std::fopen(path, "rb");
        if (!file || std::fseek(file, offset, SEEK_SET) != 0)
            fail(path, "it cannot be read");
        return fill([=](size_t) {
            StoredNumber value;
            if (std::fread(&value, sizeof value, 1, file) != 1)
                fail(path, "it ends too soon");
            return Number(Between(value));
        });
    }
};

template <class... Parameters> const void *address_of(void (*kernel)(Parameters...)) {
    return reinterpret_cast<const void *>(kernel);
}

/* A kernel must ask for more than 48 KB. If that is refused, the launch says why. */
template <class Finder>
auto allow_shared(size_t bytes, Finder find, int) -> decltype(void(find())) {
    if (bytes && cudaFuncSetAttribute(find(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      int(bytes)) != cudaSuccess)
        cudaGetLastError();
}
template <class Finder> void allow_shared(size_t, Finder, long) {}

/* Every buffer comes back, so that `warpwise tune` can compare results. */
inline void finish() {
    check("the launch", cudaGetLastError());
    check("the kernel", cudaDeviceSynchronize());
    for (; copies; copies = copies->earlier) {
        check("a buffer",
              cudaMemcpy(copies->host, copies->device, copies->bytes, cudaMemcpyDeviceToHost));
        check("a buffer", cudaFree(copies->device));
    }
}

} // namespace warpwise
