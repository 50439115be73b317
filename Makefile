# Set LLVM_CONFIG to use a particular LLVM 22, and PYTHON for a particular Python.
PYTHON ?= python3
VENV ?= .venv
export PYTHON

BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
NATIVE := $(shell find graphpm/llvm/native -name '*.h' -o -name '*.cpp')
TOOL = $$($(BIN)/python -c 'from graphpm.llvm.toolchain import find; print(find("$(1)"))')

.PHONY: demo quick test long-test lint bench campaign link-campaign split-campaign install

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

# The files that cover the most for their time.
QUICK := plan region_plan partition pipeline graph schedules link truthful_shards python_passes invalidation \
  ir_members instrumentation command_line bad_input memory envelope formats released_files surface

quick: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/pytest -q -n auto --dist worksteal $(QUICK:%=tests/test_%.py)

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
	$(call TOOL,clang-format) --dry-run --Werror $(NATIVE)

bench: $(INSTALLED)
	@tools/install-packages bench
	$(BIN)/python benchmarks/run.py $(ARGS)

campaign: $(INSTALLED)
	@tools/install-packages test
	$(BIN)/python tools/campaign.py $(ARGS)

link-campaign: $(INSTALLED)
	$(BIN)/python tools/link_campaign.py $(ARGS)

split-campaign: $(INSTALLED)
	$(BIN)/python tools/split_campaign.py $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml $(wildcard graphpm/llvm/native/*.* graphpm/llvm/native/compat/lld/*.txt) $(NATIVE)
	@tools/install-packages build
	@echo "Installing graphpm and its Python dependencies in $(VENV); the bridge takes minutes to compile."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q 'scikit-build-core>=0.11' 'nanobind>=3,<4' cmake ninja
	PATH="$(BIN):$$PATH" $(BIN)/pip install -q --no-build-isolation -Cbuild-dir=build/bridge -e '.[dev]'
	$(BIN)/python -m compileall -q graphpm schedulers serialization
	@touch $@
