// A depth image of spheres in a bounding-volume tree: 2D blocks, structs, and a stack in a local array.
#include "application.cuh"

// A sphere around its two children, or, with none, a sphere of the scene.
struct Node {
    float3 centre;
    float radius;
    int left, right;
};

__host__ __device__ float dot(float3 a, float3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

// How far a ray from the origin goes through the pixel, up to 100.
__host__ __device__ float trace(const Node *nodes, int x, int y, int size) {
    float3 ray = {(x + 0.5f) / size - 0.5f, (y + 0.5f) / size - 0.5f, 1};
    float scale = 1 / sqrtf(dot(ray, ray)), nearest = 100;
    ray = {ray.x * scale, ray.y * scale, ray.z * scale};
    int stack[32], top = 0;
    stack[top++] = 0;
    while (top > 0) {
        Node node = nodes[stack[--top]];
        float along = dot(node.centre, ray);
        float inside = node.radius * node.radius - dot(node.centre, node.centre) + along * along;
        if (inside < 0)
            continue;
        float entry = along - sqrtf(inside);
        if (entry >= nearest)
            continue;
        if (node.left < 0) {
            nearest = entry;
        } else {
            stack[top++] = node.right;
            stack[top++] = node.left;
        }
    }
    return nearest;
}

__global__ void raytrace(const Node *nodes, float *image, int size) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < size && y < size)
        image[y * size + x] = trace(nodes, x, y, size);
}

struct Raytrace : Application {
    int size;
    Array<Node> nodes;
    Array<float> image;

    explicit Raytrace(int size) : size(size), image(size * size) {
        grow({0, 0, 25}, 9);
        nodes.upload();
    }
    // Adds a subtree whose halves lie either side of `centre`, along each axis in turn.
    int grow(float3 centre, int levels) {
        int index = nodes.size();
        nodes.push_back({centre, (float)uniform(0.2, 0.7), -1, -1});
        if (!levels)
            return index;
        float reach = uniform(0.5, 0.8) * (1 << (levels - 1) / 3) * 2;
        float3 step = {levels % 3 == 0 ? reach : 0, levels % 3 == 1 ? reach : 0, levels % 3 == 2 ? reach : 0};
        int left = grow({centre.x - step.x, centre.y - step.y, centre.z - step.z}, levels - 1);
        int right = grow({centre.x + step.x, centre.y + step.y, centre.z + step.z}, levels - 1);
        nodes[index] = {centre, 0, left, right};
        for (const Node &leaf : std::vector<Node>(nodes.begin() + left, nodes.end())) {
            float3 offset = {leaf.centre.x - centre.x, leaf.centre.y - centre.y, leaf.centre.z - centre.z};
            if (leaf.left < 0)
                nodes[index].radius = std::max(nodes[index].radius, sqrtf(dot(offset, offset)) + leaf.radius);
        }
        return index;
    }
    void launch() override {
        dim3 grid(blocks_for(size, 16), blocks_for(size, 16));
        raytrace<<<grid, dim3(16, 16)>>>(nodes.device, image.allocate(), size);
    }
    // Rounding decides whether a ray at a sphere's edge hits it, so rows are compared by their sums.
    void verify() override {
        image.download();
        for (int y = 0; y < size; y++) {
            double got = 0, wanted = 0;
            for (int x = 0; x < size; x++)
                got += image[y * size + x], wanted += trace(nodes.data(), x, y, size);
            expect(got, wanted, 0.03);
        }
    }
};
