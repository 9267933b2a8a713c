// Ends in the way that its argument names. Each process first runs `brief`; a kernel that is to be
// running at the end is seen to have begun. "ready" tells the test that it may send its signal.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__global__ void brief(int *out) { out[threadIdx.x] = threadIdx.x; }

__global__ void lengthy(volatile int *begun, float *out, unsigned rounds) {
    float value = out[threadIdx.x] + 1;
    for (unsigned i = 0; i < rounds; i++) {
        value = value * 0.5f + 1;
        if (i == 100)
            *begun = 1;
    }
    out[threadIdx.x] = value;
}

__global__ void touch(char *bytes) { bytes[(size_t)blockIdx.x * 4096 + threadIdx.x] = 1; }

static const unsigned ENDLESS = 2000000000, A_MOMENT = 200000;

static void say(const char *line) {
    std::puts(line);
    std::fflush(stdout);
}

static void run_brief() {
    int *out, last = 0;
    cudaMalloc(&out, 32 * sizeof *out);
    brief<<<1, 32>>>(out);
    cudaError_t status = cudaMemcpy(&last, out + 31, sizeof last, cudaMemcpyDeviceToHost);
    say(last == 31 ? "brief" : cudaGetErrorName(status));
    cudaFree(out);
}

static void begin_lengthy(unsigned rounds) {
    int *begun;
    float *out;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocHost(&begun, sizeof *begun);
    cudaMalloc(&out, 32 * sizeof *out);
    cudaMemsetAsync(out, 0, 32 * sizeof *out, stream);
    *begun = 0;
    lengthy<<<1, 32, 0, stream>>>(begun, out, rounds);
    while (!*(volatile int *)begun)
        usleep(1000);
}

static void await_children() {
    int count = 0;
    while (wait(nullptr) > 0)
        count++;
    std::printf("%d children\n", count);
}

static void await_end_of(pid_t parent) {
    while (getppid() == parent)
        usleep(1000);
}

static int die(const std::string &how) {
    begin_lengthy(ENDLESS);
    if (how == "abort")
        std::abort();
    if (how == "segv")
        *(volatile int *)8 = 0;
    if (how == "throw")
        throw 1;
    if (how == "kill")
        raise(SIGKILL);
    if (how == "_exit")
        std::thread(_exit, 7).detach();
    if (how == "callback")
        cudaLaunchHostFunc(0, [](void *) { std::exit(7); }, nullptr);
    if (how == "await" || how == "chatter")
        say("ready");
    while (how == "chatter")
        say("more");
    cudaDeviceSynchronize();
    return 0;
}

static int exit_from_thread() {
    begin_lengthy(A_MOMENT);
    std::thread(std::exit, 7).detach();
    for (;;) {
        int *out;
        cudaMalloc(&out, 32 * sizeof *out);
        brief<<<1, 32>>>(out);
        cudaFree(out);
    }
}

// The child of a process that has started CUDA cannot use it, but what it becomes can.
static int fork_in_flight(char *self) {
    begin_lengthy(A_MOMENT);
    if (fork() == 0) {
        run_brief();
        std::exit(0);
    }
    if (fork() == 0)
        execl(self, self, "plain", nullptr);
    await_children();
    std::fflush(stdout);
    std::string command = std::string("'") + self + "' plain";
    char line[64] = "";
    FILE *pipe = popen(command.c_str(), "r");
    std::fputs(std::fgets(line, sizeof line, pipe), stdout);
    return pclose(pipe) | std::system(command.c_str()) | cudaDeviceSynchronize();
}

static int leave_child(const std::string &what) {
    pid_t parent = getpid();
    int ends[2];
    char nothing;
    if (pipe(ends) || fork() != 0)
        return close(ends[1]) | read(ends[0], &nothing, 1);
    if (what == "late") {
        close(ends[1]);
        await_end_of(parent);
        run_brief();
        return 0;
    }
    setsid();
    if (what == "busy")
        begin_lengthy(ENDLESS);
    else
        std::signal(SIGTERM, SIG_IGN);
    close(ends[1]);
    for (;;)
        pause();
}

// Whatever descriptor we may have had is now the program's own file, which must stay empty.
static int rearrange(const char *path) {
    int *out;
    cudaMalloc(&out, 64 * sizeof *out);
    brief<<<1, 64>>>(out);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    for (int other = 3; other < 64; other++)
        dup2(file, other);
    if (chdir("/") != 0)
        return 1;
    await_children();
    run_brief();
    for (int other = 3; other < 64; other++)
        if (lseek(other, 0, SEEK_END) != 0)
            return 1;
    return 0;
}

static int use_memory(size_t megabytes) {
    char *device, *managed;
    if (cudaMalloc(&device, megabytes << 20) || cudaMallocManaged(&managed, megabytes << 20))
        return say("no memory"), 1;
    touch<<<64, 32>>>(device);
    touch<<<64, 32>>>(managed);
    return cudaDeviceSynchronize() | cudaFree(device) | cudaFree(managed);
}

// The next launch finds no memory left for its analysis.
static int starve() {
    int *out;
    cudaMalloc(&out, 32 * sizeof *out);
    for (size_t bytes = 1 << 30; bytes; bytes /= 2)
        for (void *volatile taken; (taken = std::malloc(bytes));)
            continue;
    touch<<<1, 32>>>((char *)out);
    return cudaDeviceSynchronize();
}

static int many_shapes() {
    char *bytes;
    cudaMalloc(&bytes, 4096);
    for (int threads = 1; threads <= 1024; threads++)
        touch<<<1, threads>>>(bytes);
    return cudaDeviceSynchronize() | cudaFree(bytes);
}

int main(int count, char **arguments) {
    std::string mode = arguments[1], detail = count > 2 ? arguments[2] : "";
    if (mode == "leave")
        return leave_child(detail);
    if (mode == "rearrange")
        clearenv();
    if (mode == "fork_first" && (fork() == 0 || fork() == 0))
        mode = "plain";
    if (mode == "rearrange")
        return rearrange(detail.c_str());
    run_brief();
    if (mode == "fork_first")
        await_children();
    return mode == "die"              ? die(detail)
           : mode == "thread"         ? exit_from_thread()
           : mode == "fork_in_flight" ? fork_in_flight(arguments[0])
           : mode == "memory"         ? use_memory(std::stoul(detail))
           : mode == "starve"         ? starve()
           : mode == "shapes"         ? many_shapes()
                                      : 0;
}
