# Set LLVM_CONFIG to use a particular LLVM, and PYTHON for a particular Python.
#
# With LLVM=23, any target uses LLVM 23 instead. Debian 12 has none, so it is fetched into build/,
# and graphpm carries it as the wheel does, in an environment of its own.
PYTHON ?= python3
export PYTHON
LLVM ?= 22
ifeq ($(LLVM),22)
  VENV ?= .venv
  BRIDGE := --config-settings=build-dir=build/bridge
else ifeq ($(LLVM),23)
  VENV ?= build/venv-$(LLVM)
  BRIDGE := --config-settings=build-dir=build/bridge-$(LLVM) --config-settings=cmake.define.GRAPHPM_BUNDLE=ON
  FETCHED := build/llvm-$(LLVM)/fetched
  TOOLS := $(CURDIR)/build/llvm-$(LLVM)/usr/lib/llvm-$(LLVM)/bin
  export LLVM_CONFIG := $(TOOLS)/llvm-config
  export PATH := $(TOOLS):$(PATH)
else
  $(error LLVM is 22 or 23, and not $(LLVM))
endif

BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
NATIVE := $(shell find graphpm/llvm/native -name '*.h' -o -name '*.cpp')
BUILD_TOOLS := 'scikit-build-core>=0.11' 'nanobind>=3,<4' cmake ninja
TOOL = $$($(BIN)/python -c 'from graphpm.llvm.toolchain import find; print(find("$(1)"))')

.PHONY: demo quick test long-test oldest-dask lint bench campaign link-campaign split-campaign \
  meaning-campaign python-campaign cluster-campaign packages install plot reference wheel wheel-test

# The example is small, so --grain asks for the shards that a large program gets by itself.
demo: $(INSTALLED)
	@mkdir -p build/demo
	cd build/demo && $(call TOOL,clang) -O2 -Xclang -disable-llvm-passes -emit-llvm -c ../../examples/wordfreq/*.c
	cd build/demo && $(BIN)/graphpm link *.bc --pre-link-passes='lto-pre-link<O2>' --grain 20 --trace trace.json -o wordfreq
	$(BIN)/graphpm graph -passes='lto<O2>' -o build/demo/graph.svg
	build/demo/wordfreq < LICENSE
	@echo "The pass graph is build/demo/graph.svg, and the timeline build/demo/trace.json."

test: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not long'

long-test: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/pytest -q -n auto --dist worksteal -m long

# `make test` has the newest.
oldest-dask: $(INSTALLED)
	$(BIN)/pip install -q --upgrade --no-deps --target build/oldest-dask \
	  $$(sed -nE 's/^  "(dask|distributed)>=(.*)",/\1==\2/p' pyproject.toml)
	PYTHONPATH="$(CURDIR)/build/oldest-dask" $(BIN)/pytest -q -n auto --dist worksteal tests/schedulers -m 'not long'

# The files that cover the most for their time.
QUICK := whole_and_shards region_plan partition steps_on_ir pipeline graph schedules link truthful_shards \
  python_passes invalidation ir_members instrumentation command_line bad_input memory envelope formats \
  released_files surface

quick: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/pytest -q -n auto --dist worksteal $(QUICK:%=tests/*/test_%.py)

# mypy and import-linter need the three source folders laid out as they are installed.
lint: $(INSTALLED)
	@tools/install-packages lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	rm -rf build/layout/graphpm && mkdir -p build/layout
	cp -rs "$(CURDIR)/graphpm" build/layout/
	cp -rs "$(CURDIR)/schedulers" "$(CURDIR)/serialization" build/layout/graphpm/
	cd build/layout && $(BIN)/mypy --config-file ../../pyproject.toml graphpm ../../benchmarks ../../tools ../../examples
	cd build/layout && $(BIN)/python ../../tools/check_imports.py ../../pyproject.toml
	@echo clang-format
	@$(call TOOL,clang-format) --dry-run --Werror $(NATIVE)

bench: $(INSTALLED)
	@tools/install-packages bench
	$(BIN)/python benchmarks/run.py $(ARGS)

plot: $(INSTALLED)
	$(BIN)/pip install -q matplotlib
	$(BIN)/python benchmarks/plot.py

campaign: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/python tools/campaign.py $(ARGS)

link-campaign: $(INSTALLED)
	$(BIN)/python tools/link_campaign.py $(ARGS)

split-campaign: $(INSTALLED)
	$(BIN)/python tools/split_campaign.py $(ARGS)

meaning-campaign: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/python tools/meaning_campaign.py $(ARGS)

python-campaign: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/python tools/python_campaign.py $(ARGS)

cluster-campaign: $(INSTALLED)
	$(BIN)/python tools/cluster_campaign.py $(ARGS)

packages: $(INSTALLED)
	@tools/install-packages packages
	$(BIN)/python tools/packages.py $(ARGS)

reference: $(INSTALLED)
	$(BIN)/python tools/write_reference.py
	$(BIN)/python tools/write_limits.py

# The wheel has a build of its own, and BOLT=no leaves its LLVM as Debian compiled it. auditwheel checks
# what it asks of the system, and gives the tag. It cannot see where pip will put graphpm-ld, so it is
# told not to look for that program's library.
BOLT ?= yes
WHEEL := build/wheel/llvm-$(LLVM)
DEBIAN := build/wheel/debian
wheel: export LLVM_CONFIG ?= llvm-config-$(LLVM)
wheel: $(FETCHED)
	@[ $(BOLT) = yes ] || [ $(BOLT) = no ] || { echo "BOLT is yes or no, and not $(BOLT)"; exit 1; }
ifndef FETCHED
	@LLVM_CONFIG= tools/install-packages build
	@[ $(BOLT) = no ] || tools/install-packages bolt
endif
	tools/fetch-debian $(DEBIAN) bookworm rustc-web libstb-dev nlohmann-json3-dev doctest-dev libfmt-dev \
	  libzstd-dev zlib1g-dev libjemalloc2
	$(PYTHON) -m venv build/wheel/tools
	build/wheel/tools/bin/pip install -q $(BUILD_TOOLS) auditwheel patchelf wheel
	rm -f $(WHEEL)/*.whl dist/*+llvm$(LLVM)-*.whl
	export PATH="$(CURDIR)/build/wheel/tools/bin:$$PATH" GRAPHPM_WHEEL_LLVM=$(LLVM) && \
	  built=$(WHEEL)/$$(python -c 'import sys; print(sys.implementation.cache_tag)') && \
	  pip wheel -q . --no-deps --no-build-isolation -w $(WHEEL) --config-settings=build-dir=$$built \
	    --config-settings=cmake.define.GRAPHPM_BUNDLE=ON --config-settings=cmake.define.GRAPHPM_DEBIAN="$(CURDIR)/$(DEBIAN)" && \
	  { [ $(BOLT) = no ] || python tools/wheel/optimize.py $(WHEEL)/*.whl \
	      $$built/bundle/libgraphpm-llvm.so $(DEBIAN) $(WHEEL)/bolt; } && \
	  auditwheel repair --exclude libgraphpm-lld.so -z 9 -w dist $(WHEEL)/*.whl
	@du -h dist/*+llvm$(LLVM)-*.whl

# The suite runs on the wheel too, in an environment that has nothing of the checkout.
wheel-test: wheel
	@tools/install-packages test
	@tools/install-packages wheel
	$(PYTHON) -m venv --clear $(WHEEL)/tested
	$(WHEEL)/tested/bin/pip install -q "$$(echo dist/*+llvm$(LLVM)-*.whl)[dev]"
	$(WHEEL)/tested/bin/pytest -q tests/installed
	$(WHEEL)/tested/bin/pytest -q -n auto --dist worksteal -m 'not long'

install: $(INSTALLED)

.DELETE_ON_ERROR:
build/llvm-%/fetched:
	tools/fetch-debian $(@D) sid llvm-$*-dev llvm-$* llvm-$*-tools clang-$* lld-$* liblld-$*-dev \
	  libclang-rt-$*-dev libomp-$*-dev bolt-$* libbolt-$*-dev
	ln -sf ld.lld $(TOOLS)/ld.lld-$*

$(INSTALLED): $(FETCHED) pyproject.toml graphpm/summary/flags.py $(wildcard graphpm/llvm/native/*.* graphpm/llvm/native/*/*.txt graphpm/llvm/native/compat/lld/*.txt) $(NATIVE)
	@tools/install-packages build
	@echo "Installing graphpm and its Python dependencies in $(VENV); the bridge takes minutes to compile."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q $(BUILD_TOOLS)
	PATH="$(BIN):$$PATH" $(BIN)/pip install -q --no-build-isolation $(BRIDGE) -e '.[dev]'
	$(BIN)/python -m compileall -q graphpm schedulers serialization
	@touch $@
