PYTHON ?= python3
JOBS ?= $(shell nproc)

BIN := .venv/bin
WITH_BIN := PATH="$(CURDIR)/$(BIN):$$PATH"
PIP := $(BIN)/pip --disable-pip-version-check
CLANG_FORMAT := clang-format-14
CLANG_TIDY := clang-tidy-19

BUILD_PACKAGES := g++ cmake ninja-build pkg-config python3-dev python3-venv libgomp1 \
  libfmt-dev libgmp-dev libisl-dev libsqlite3-dev libxxhash-dev nlohmann-json3-dev
DEV_PACKAGES := ccache libgmock-dev libgtest-dev $(CLANG_FORMAT) $(CLANG_TIDY) \
  pocl-opencl-icd ocl-icd-libopencl1 opencl-c-headers clang-19 libamdhip64-dev rocm-device-libs \
  libclang-rt-19-dev llvm-19-dev libomp-19-dev graphviz chromium \
  libpapi-dev openmpi-bin libblas3 git

# `make coverage` has others.
BUILD := build
CMAKE_OPTIONS := -Ccmake.define.LEVADA_WERROR=ON

# For each reader in fuzz.
FUZZ_SECONDS ?= 120

# For check-debian.
TARGETS ?= demo test

# For gpu-check.
TARGET ?= cuda
RESULTS ?= gpu-results.json
BUNDLED := $(abspath $(firstword $(wildcard site gpu-bundle/site)))

# So that the bundle's build finds the objects of the ordinary one.
export CCACHE_BASEDIR := $(CURDIR)

CXX_FILES = $(shell find src include tests benchmarks -name '*.cpp' -o -name '*.hpp' -o -name '*.h' -o -name '*.cu')

# Builds the core in build/ and installs Levada as editable. $(1) says whether build/ also gets the
# targets of the C++ tests, which then link the same objects. pip makes no bytecode for an editable
# install, and without it every first call would wait for the reader to be parsed.
install = @echo 'Building Levada. The first time takes some minutes.' && \
  CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PIP) install --quiet --no-build-isolation --editable . \
  -Cbuild-dir=$(BUILD) $(CMAKE_OPTIONS) -Ccmake.define.LEVADA_BUILD_TESTS=$(1) && \
  $(BIN)/python -m compileall -q python/levada

.PHONY: setup minimal demo test coverage sanitize huge soak fuzz lint format docs bench gpu-bundle gpu-check build-packages dev-packages \
  wheel check-wheel check-install check-debian
.NOTPARALLEL:

setup: dev-packages .venv/has-build .venv/has-dev
	$(call install,ON)

minimal: build-packages .venv/has-build
	$(call install,OFF)

demo: minimal
	$(BIN)/python examples/acoustic_lens.py

# PyTorch brings its own OpenMP and CUDA libraries, so its tests get processes of their own.
test: setup
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	  LEVADA_CACHE_DIR=$$cache $(BIN)/pytest --numprocesses $(JOBS) --dist worksteal && \
	  LEVADA_CACHE_DIR=$$cache $(BIN)/pytest --numprocesses $(JOBS) --dist worksteal tests/torch

# The tests on a build that counts lines. That build stays installed until the next `make setup`.
coverage: dev-packages .venv/has-coverage
	$(WITH_BIN) scripts/coverage

# The tests under AddressSanitizer and UndefinedBehaviorSanitizer, in a build of their own.
sanitize: dev-packages .venv/has-build .venv/has-dev
	scripts/sanitize $(BIN)/python $(JOBS)

# Arrays of more than 2^31 elements. It needs 5 GB of memory.
huge: setup
	LEVADA_TEST_HUGE=1 $(BIN)/pytest tests/python/test_huge_arrays.py

# A million calls and a thousand compilations, after which the process must not have grown.
soak: setup
	$(BIN)/python benchmarks/soak.py

# libFuzzer on the readers of programs, captures and recipes.
fuzz: dev-packages
	scripts/fuzz $(JOBS) $(FUZZ_SECONDS)

lint: setup
	@$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	find src tests -name '*.cpp' | xargs -n 1 -P $(JOBS) $(CLANG_TIDY) --quiet -p build

format: dev-packages .venv/has-dev
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format

docs: .venv/has-docs minimal
	$(BIN)/python scripts/draw_speedups.py
	$(BIN)/python scripts/list_supported.py > docs/supported.md

bench: .venv/has-bench .venv/has-dev minimal
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/spellings.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/bandwidth.py
	$(BIN)/python benchmarks/profiling.py
	$(BIN)/python benchmarks/sparse.py
	$(BIN)/levada bench benchmarks/early_exit.py
	$(BIN)/python benchmarks/torch_backend.py
	$(BIN)/python benchmarks/torch_layers.py

# For the Python of .venv. It takes the objects that are in build/.
wheel: build-packages .venv/has-build .venv/has-bundle
	rm -rf build/wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PIP) wheel --quiet --no-build-isolation --no-deps . \
	  --wheel-dir build/wheel -Cbuild-dir=build -Ccmake.define.LEVADA_WERROR=ON
	$(WITH_BIN) scripts/repair-wheel build/wheel/*.whl dist > build/wheel/repaired
	@cat build/wheel/repaired

check-wheel: wheel
	$(WITH_BIN) scripts/check-install "$$(cat build/wheel/repaired)"

check-install: check-wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(WITH_BIN) scripts/check-install sdist git

check-debian:
	@scripts/install-packages debootstrap ccache git
	JOBS=$(JOBS) scripts/check-debian $(TARGETS)

gpu-bundle: build-packages
	scripts/gpu-bundle $(JOBS)

# It takes the checkout's own build if there is one, and else the bundle.
ifeq ($(if $(wildcard .venv),,$(BUNDLED)),)
gpu-check: setup
	$(BIN)/python scripts/gpu_check.py --target $(TARGET) --output $(RESULTS)
else
gpu-check:
	PYTHONPATH=$(BUNDLED) $(PYTHON) scripts/gpu_check.py --target $(TARGET) --output $(RESULTS)
endif

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

dev-packages:
	@scripts/install-packages $(BUILD_PACKAGES) $(DEV_PACKAGES)

.venv/created: | build-packages
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet 'pip>=25.1'
	@touch $@

# One of pyproject.toml's dependency groups.
.venv/has-%: pyproject.toml .venv/created
	$(PIP) install --quiet --group $*
	@touch $@
