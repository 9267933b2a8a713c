# The usual tasks. Each first gets what it needs and this machine lacks. The build itself is CMake's.
#
#   make           build/bin/warpwise
#   make demo      build, and analyse an example
#   make test      the unit tests and the end-to-end tests
#   make test-gpu  the tests that need a GPU
#   make test-asan, make test-tsan  the tests, with a build that has sanitizers
#   make fuzz      fuzz each reader for FUZZ_SECONDS
#   make bench     time six kernels beside plain C, PoCL and Oclgrind, and a dozen applications
#   make bench-scaling  time and memory at one size, and at ten times that
#   make accuracy  compare predictions with what an H100 measured
#   make lint      formatting and static checks
#   make install   into PREFIX
#   make package   a .deb and a tarball, in dist/
#   make wheel     a wheel for pip, in dist/
#   make test-aarch64  cross-build, and run the engine's tests under qemu
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
BENCH_FLAGS ?=
ACCURACY_FLAGS ?=
FUZZ_SECONDS ?= 600
FUZZ_FLAGS ?=
AARCH64_TESTS ?= engine random_kernels instructions textures races

VENV := .venv/bin
CONFIGURE = cmake -S . -B "$(BUILD)" -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
FILES = find $(wildcard src tests bench scripts) -type f

.PHONY: all setup demo bench bench-scaling accuracy test test-gpu test-aarch64 lint format install package wheel clean configure-tests
.PHONY: test-asan test-tsan fuzz
.NOTPARALLEL:

all: setup
	@test -f "$(BUILD)/build.ninja" || $(CONFIGURE) -DWARPWISE_TESTS=OFF
	@$(if $(CMAKE_FLAGS),$(CONFIGURE))
	@cmake --build "$(BUILD)"

setup:
	@scripts/install-packages.sh run build
	@scripts/fetch-toolkit.sh

demo: all
	"$(BUILD)/bin/warpwise" run examples/transpose.cu

bench: all
	@scripts/install-packages.sh bench
	python3 bench/run.py "$(BUILD)" "$$(scripts/find-toolkit.sh)" $(BENCH_FLAGS)

bench-scaling: all
	python3 bench/scaling.py "$(BUILD)" $(BENCH_FLAGS)

accuracy: all
	python3 scripts/accuracy.py --build "$(BUILD)" $(ACCURACY_FLAGS)

configure-tests: setup
	@scripts/install-packages.sh test package
	@$(CONFIGURE) -DWARPWISE_TESTS=ON

$(VENV)/installed: scripts/requirements-dev.txt
	python3 -m venv .venv
	$(VENV)/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test: configure-tests $(VENV)/installed
	cmake --build "$(BUILD)"
	ctest --test-dir "$(BUILD)" --output-on-failure --parallel $$(nproc)
	WARPWISE_BUILD="$(BUILD)" $(VENV)/pytest -q -n $$(nproc) --dist loadfile $(PYTEST_FLAGS)

test-asan: SANITIZER := address
test-tsan: SANITIZER := thread
test-asan test-tsan:
	$(MAKE) test BUILD="$(BUILD)-$(SANITIZER)" \
	    CMAKE_FLAGS="$(CMAKE_FLAGS) -DWARPWISE_SANITIZER=$(SANITIZER)"

# The ordinary build makes the seeds.
fuzz: all
	@scripts/install-packages.sh test fuzz
	CC=clang CXX=clang++ cmake -S . -B "$(BUILD)-fuzz" -G Ninja --log-level=WARNING $(CMAKE_FLAGS) \
	    -DWARPWISE_SANITIZER=fuzzer -DWARPWISE_VARIANTS=portable
	cmake --build "$(BUILD)-fuzz" --target fuzzers
	python3 tests/fuzz/readers/run.py "$(BUILD)-fuzz" "$(BUILD)/bin/warpwise" \
	    "$$(scripts/find-toolkit.sh)" --seconds $(FUZZ_SECONDS) $(FUZZ_FLAGS)

# Two unit tests need what qemu cannot give: terabytes of address space, and a true vfork.
# The test of header libraries has warpwise run nvcc, which would build for this machine.
test-aarch64: setup $(VENV)/installed
	@scripts/install-packages.sh aarch64
	cmake -S . -B "$(BUILD)-aarch64" -G Ninja --toolchain cmake/aarch64.cmake $(CMAKE_FLAGS)
	cmake --build "$(BUILD)-aarch64"
	ctest --test-dir "$(BUILD)-aarch64" --output-on-failure --parallel $$(nproc) -E '_(memory|base)'
	test -d "$(BUILD)-aarch64/cuda" || $(VENV)/pip install --quiet --no-deps --only-binary :all: \
	    --platform manylinux2014_aarch64 --target "$(BUILD)-aarch64/cuda" \
	    $$(grep cuda-runtime scripts/requirements-toolkit.txt)
	ln -sf libcudart.so.13 "$(BUILD)-aarch64/cuda/nvidia/cu13/lib/libcudart.so"
	WARPWISE_BUILD="$(BUILD)-aarch64" $(VENV)/pytest -q -n $$(nproc) --dist loadfile \
	    $(AARCH64_TESTS:%=tests/e2e/test_%.py) -k 'not header_libraries' $(PYTEST_FLAGS)

# One at a time, since some are timed.
test-gpu: configure-tests $(VENV)/installed
	cmake --build "$(BUILD)"
	WARPWISE_BUILD="$(BUILD)" $(VENV)/pytest -q -s --gpu -m gpu $(PYTEST_FLAGS)

lint: configure-tests $(VENV)/installed
	@scripts/install-packages.sh lint
	$(FILES) -name '*.[ch]' -print0 | xargs -0 clang-format --dry-run --Werror
	$(VENV)/python scripts/layers.py
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(FILES) -name '*.py' -not -path 'tests/*' -print0 | xargs -0 $(VENV)/mypy
	$(VENV)/python scripts/tidy.py "$(BUILD)"

format: $(VENV)/installed
	$(FILES) -name '*.[ch]' -print0 | xargs -0 clang-format -i
	$(VENV)/ruff format

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

package: all
	@scripts/install-packages.sh package
	cpack --config "$(BUILD)/CPackConfig.cmake" -B dist
	@rm -rf dist/_CPack_Packages

wheel: $(VENV)/installed
	$(VENV)/pip wheel --no-deps --wheel-dir dist .

clean:
	rm -rf "$(BUILD)"
