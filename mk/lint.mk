# `make lint` runs the formatter, the linters and the type checkers. `make format` fixes the layout.
# `make lint-c FILES='a.c b.c'` checks just those files.

project_files = $(sort $(wildcard $(shell git ls-files -co --exclude-standard $(1))))
FILES ?= $(call project_files,'*.c' '*.h' '*.cc')
TIDY_FILES = $(filter-out $(UNTIDY_SOURCES) $(EXCLUDED_SOURCES),$(filter %.c,$(FILES)))
SHELL_FILES = $(shell grep -lE '^#!.*[/ ](ba)?sh\b' $(call project_files) </dev/null)
TYPED_PYTHON = $(filter-out tests/%,$(call project_files,'*.py'))

.PHONY: lint lint-sizes lint-c lint-python lint-shell lint-layers format
lint: lint-sizes lint-c lint-python lint-shell lint-layers lint-js

# A file this large is a capture or some tool's log, and git would carry it for ever.
lint-sizes:
	@! find $(call project_files) -size +512k -printf '%p is over 512 KiB: keep it out of git\n' | grep .

lint-c: $(GENERATED_HEADERS)
	@clang-format --dry-run --Werror $(FILES)
	@echo $(TIDY_FILES) | xargs -r -n 8 -P $$(nproc) sh -c \
		'clang-tidy --quiet "$$@" -- $$0' '$(subst ',,$(SOURCE_FLAGS)) -fno-caret-diagnostics'

lint-python:
	flake8
	mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON)

lint-shell:
	shellcheck $(SHELL_FILES)

lint-layers:
	$(PYTHON) -B tests/layers.py

format:
	clang-format -i $(FILES)
