PYTHON ?= python3
# Eole's tokenizers have no build for a later one.
EOLE_PYTHON ?= python3.12
BIN := .venv/bin
TABLES := $(basename $(notdir $(wildcard sweeps/tables/*.yaml)))
SWEEPS := $(basename $(notdir $(wildcard sweeps/*.yaml)))
# Values reach the command through the environment, so that spaces and quotes in a path stay part of it.
export SCALE DATA SEEDS OUT ONLY JOBS MONOLINGUAL
option = $(if $($1),--$2="$$$1")

.PHONY: help install test test-gpu lint benchmark benchmark-gpu $(TABLES:%=reproduce-%) $(SWEEPS:%=sweep-%)

help:
	@echo 'make reproduce-NAME [SCALE=demo|small|paper] [DATA=...] [SEEDS=N] [OUT=...] [ONLY=ROW,ROW] [JOBS=N]'
	@echo '                NAME is one of: $(TABLES)'
	@echo '                edinburgh also takes MONOLINGUAL=FILE, text in the target language'
	@echo 'make sweep-NAME the same through a W&B sweep and agent, after `wandb login`; also sweep-tune'
	@echo 'make benchmark DATA=...  time training and translation beside Eole, on a directory with Multi30k'
	@echo 'make benchmark-gpu       time the papers'"'"' models on a GPU, beside Eole if .venv-eole exists'
	@echo 'make test       run the tests; make test-gpu runs those for a GPU'
	@echo 'make lint       run ruff, mypy and the import rules'
	@echo 'make install    set up .venv, as every other target does on first use'

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

$(TABLES:%=reproduce-%): reproduce-%: .venv/installed
	@$(BIN)/nmt reproduce $* $(call option,SCALE,scale) $(call option,DATA,data) $(call option,SEEDS,seeds) \
		$(call option,OUT,out) $(call option,ONLY,only) $(call option,JOBS,jobs) $(call option,MONOLINGUAL,monolingual)

# Creates the W&B sweep, works through it here, and collects its table. Other machines can join with `wandb agent ID`.
$(SWEEPS:%=sweep-%): sweep-%: .venv/installed
	@export PATH="$(CURDIR)/$(BIN):$$PATH" && \
	id=$$(nmt sweep $* $(call option,SCALE,scale) $(call option,DATA,data) $(call option,SEEDS,seeds) \
		$(call option,OUT,out) $(call option,ONLY,only) $(call option,MONOLINGUAL,monolingual)) && \
	wandb agent --forward-signals "$$id" && nmt report --sweep "$$id" --wandb --out "$${OUT:-runs/$*-$${SCALE:-demo}}"

benchmark: .venv/installed .venv-eole/installed
	$(BIN)/python -m benchmarks.against_eole "$${DATA:?give DATA, a directory with Multi30k}" \
		--eole .venv-eole/bin/eole $(call option,OUT,out)

benchmark-gpu: .venv/installed
	$(BIN)/python -m benchmarks.gpu $(addprefix --eole ,$(wildcard .venv-eole/bin/eole))

.venv-eole/installed:
	$(EOLE_PYTHON) -m venv .venv-eole
	.venv-eole/bin/pip install --quiet torch==2.13.0 eole==0.6.4 aiohttp
	@touch $@

test: .venv/installed
	$(BIN)/pytest --numprocesses 2

test-gpu: .venv/installed
	$(BIN)/pytest --gpu --numprocesses 4 tests/gpu

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
