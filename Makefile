# The usual tasks. Each first gets what it needs and this machine lacks. The build itself is CMake's.
#
#   make           build/bin/warpwise
#   make demo      build, and analyse an example
#   make test      the unit tests and the end-to-end tests
#   make test-gpu  the tests that need a GPU
#   make bench     time six kernels beside plain C, PoCL and Oclgrind
#   make accuracy  compare predictions with what an H100 measured
#   make lint      formatting and static checks
#   make install   into PREFIX
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
BENCH_FLAGS ?=
ACCURACY_FLAGS ?=

VENV := .venv/bin
CONFIGURE = cmake -S . -B "$(BUILD)" -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
FILES = find $(wildcard src tests bench scripts) -type f

.PHONY: all setup demo bench accuracy test test-gpu lint format install clean configure-tests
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

accuracy: all
	python3 scripts/accuracy.py --build "$(BUILD)" $(ACCURACY_FLAGS)

configure-tests: setup
	@scripts/install-packages.sh test
	@$(CONFIGURE) -DWARPWISE_TESTS=ON

$(VENV)/installed: scripts/requirements-dev.txt
	python3 -m venv .venv
	$(VENV)/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test: configure-tests $(VENV)/installed
	cmake --build "$(BUILD)"
	ctest --test-dir "$(BUILD)" --output-on-failure --parallel $$(nproc)
	WARPWISE_BUILD="$(BUILD)" $(VENV)/pytest -q -n $$(nproc) --dist loadfile $(PYTEST_FLAGS)

# One at a time, since some are timed.
test-gpu: configure-tests $(VENV)/installed
	cmake --build "$(BUILD)"
	WARPWISE_BUILD="$(BUILD)" $(VENV)/pytest -q -s --gpu -m gpu $(PYTEST_FLAGS)

lint: configure-tests $(VENV)/installed
	@scripts/install-packages.sh lint
	$(FILES) -name '*.[ch]' -print0 | xargs -0 clang-format --dry-run --Werror
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(FILES) -name '*.py' -not -path 'tests/*' -print0 | xargs -0 $(VENV)/mypy
	$(VENV)/python scripts/tidy.py "$(BUILD)"

format: $(VENV)/installed
	$(FILES) -name '*.[ch]' -print0 | xargs -0 clang-format -i
	$(VENV)/ruff format

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	rm -rf "$(BUILD)"
