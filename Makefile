PYTHON ?= python3
BIN := .venv/bin
SHARED ?= ../shared
CYTHON_SOURCES := $(shell find edge_agent -name '*.pyx' -o -name '*.pxd' -o -path '*/incidents/tracking/*.py')
# pip would compile every extension again at each install, so that is left to .venv/compiled.
INSTALL := ROADWATCH_SKIP_EXTENSIONS=1 $(BIN)/pip install --quiet --no-build-isolation --editable
export ORT_DISABLE_TELEMETRY := 1

# A simulation that fails may leave labels for the captures that it finished.
.DELETE_ON_ERROR:

.PHONY: setup demo test test-slow lint bundle ablations

setup: .venv/test-tools .venv/compiled

demo: .venv/compiled
	$(BIN)/roadwatch simulate --out build/demo --scene demo --per-scene 1 > /dev/null
	$(BIN)/roadwatch replay build/demo/demo/0.pcap

test: setup
	$(BIN)/pytest

# In two halves, for `make --jobs=2`.
.PHONY: test-slow-packets test-slow-rest
SLOW := $(BIN)/pytest -m "slow and not study and not browser"
SLOW_PACKETS := tests/detector tests/incidents tests/meter

test-slow: test-slow-packets test-slow-rest

test-slow-packets: setup
	$(SLOW) $(SLOW_PACKETS)

test-slow-rest: setup
	$(SLOW) $(addprefix --ignore=,$(SLOW_PACKETS))

.PHONY: hub test-hub
hub: .venv/compiled .venv/hub
	rm -rf build/hub-demo
	$(BIN)/roadwatch hub --data build/hub-demo --demo --open $(ARGS)

.venv/hub: .venv/agent
	$(INSTALL) ".[hub]"
	touch $@

# Drives the hub's pages in the `chromium` on PATH.
test-hub: setup .venv/browser-tools
	$(BIN)/pytest -m browser tests/hub

.venv/browser-tools: .venv/test-tools
	$(INSTALL) ".[browser]"
	touch $@

# Trains all eight models, the CNN too, and opens their report in the `chromium` on PATH.
.PHONY: test-study
test-study: setup .venv/study-tools
	STUDY_REQUIRED=1 $(BIN)/pytest -m study tests/train tests/export

.venv/study-tools: .venv/test-tools
	$(INSTALL) ".[cnn,browser]" --no-compile
	touch $@

lint: setup .venv/lint-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --cache-dir build/imports

.venv/lint-tools: .venv/test-tools
	$(BIN)/pip install --quiet "import-linter>=2.6"
	touch $@

TRAINING_DATA := $(foreach set,captures attacks ordinary,$(SHARED)/data/$(set)/labels.csv) build/simulated/labels.csv
SEED ?= 0
RUN := build/run-$(SEED)

bundle: setup build/simulated/labels.csv
	$(BIN)/roadwatch train $(TRAINING_DATA) --out $(RUN) --overwrite --models xgboost --seed $(SEED) \
		--set-aside train/set-aside-networks.txt
	$(BIN)/roadwatch export $(RUN) --out edge_agent/roadwatch/default.bundle
	cp $(RUN)/model-card.md docs/reference/model-card.md

ablations: setup build/simulated/labels.csv
	$(BIN)/python benchmarks/ablations.py $(TRAINING_DATA) $(ARGS)

build/simulated/labels.csv: $(shell find train/roadwatch_train/simulate -name '*.py') | .venv/compiled
	$(BIN)/roadwatch simulate --out $(@D) --per-scene 12

.PHONY: peers interfaces stages models kit test-kit test-packaging
WORKLOADS ?= build/workloads

peers: setup .venv/peers
	$(BIN)/python -m benchmarks.peers --folder $(WORKLOADS) --ordinary $(SHARED)/data/ordinary $(ARGS)

interfaces: setup
	PYTHONPATH=tests $(BIN)/python -m benchmarks.interfaces --folder $(WORKLOADS) --data $(SHARED)/data $(ARGS)

stages: setup
	$(BIN)/pytest benchmarks/stages --benchmark-columns=min,median,max,rounds --benchmark-sort=name $(ARGS)

models: setup
	$(BIN)/pytest benchmarks/models --benchmark-group-by=param:name,param:size --benchmark-columns=min,median,rounds $(ARGS)

kit: setup
	$(BIN)/python -m export.kit.build $(ARGS)

test-kit: kit
	$(BIN)/pytest tests/distribution/test_kit.py

.PHONY: debs test-debs test-debs-all
debs: setup
	$(BIN)/python -m export.kit.debs $(ARGS)

# Only for amd64 and Debian 12, and kept apart from the whole packages in dist.
test-debs: setup
	tests/live/prepare.sh
	$(BIN)/python -m export.kit.debs --arch amd64 --python 3.11 --out build/debs
	DEBS=build/debs $(BIN)/pytest tests/distribution/test_debs.py

test-debs-all: debs
	tests/live/prepare.sh
	$(BIN)/pytest tests/distribution/test_debs.py tests/distribution/test_debs_arm.py

test-packaging: setup
	$(BIN)/pytest tests/distribution/test_packaging.py

# nfstream has no wheel for some machines. The comparison then says that it is missing.
.venv/peers: .venv/test-tools
	-$(INSTALL) ".[peers]" && touch $@

.venv/agent: pyproject.toml setup.py edge_agent/roadwatch/__init__.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "setuptools>=77" "cython>=3.1"
	$(INSTALL) .
	touch $@

.venv/test-tools: .venv/agent
	$(INSTALL) ".[test]"
	touch $@

.venv/compiled: .venv/agent $(CYTHON_SOURCES)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

.PHONY: test-live bench-live bench-metered

test-live: setup
	tests/live/prepare.sh
	$(BIN)/pytest -m live

bench-live: setup
	tests/live/prepare.sh
	PYTHONPATH=tests $(BIN)/python benchmarks/live.py $(ARGS)

bench-metered: setup
	tests/live/prepare.sh
	PYTHONPATH=tests $(BIN)/python -m benchmarks.metered

.PHONY: fuzz hostile
# Python's own flags define signed overflow away, which would hide it from UBSan.
INSTRUMENTS := -O0 -g1 -fno-wrapv --coverage -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fsanitize-ignorelist=tests/fuzz/not-ours.txt -fdebug-compilation-dir=$(CURDIR)/edge_agent
CLANG ?= clang

# Needs clang, its runtime libraries and llvm. ARGS="--seconds 60 --only packets" shortens it.
fuzz: setup .venv/fuzz-tools
	CC="$(CLANG)" LDSHARED="$(CLANG) -shared" ROADWATCH_INSTRUMENTS="$(INSTRUMENTS)" \
		$(BIN)/python setup.py --quiet build --build-base build/fuzz --build-lib build/fuzz/lib
	PYTHONPATH=tests $(BIN)/python -m fuzz $(ARGS)

.venv/fuzz-tools: .venv/test-tools
	$(BIN)/pip install --quiet atheris "coverage>=7.3"
	touch $@

hostile: setup
	$(BIN)/python -m benchmarks.hostile --folder $(WORKLOADS) $(ARGS)
