# `make lint` checks the whole tree, and `make lint FILES="a.c tests/live"` a part of it.
PACKAGES_lint += $(PACKAGES_build) clang-format=clang-format clang-tidy=clang-tidy \
	shellcheck=shellcheck flake8=flake8 mypy=mypy

.PHONY: lint lint-files lint-format lint-shell lint-python lint-types

lint: packages-lint
	$(MAKE) --keep-going --output-sync=target lint-files

ifneq ($(filter lint-files,$(MAKECMDGOALS)),)
FILES ?= .ci $(filter-out build,$(patsubst %/,%,$(filter-out $(BUILD)/,$(wildcard */))))
$(foreach file,$(FILES),$(if $(wildcard $(file)),,$(error FILES names $(file), which is not there)))
LINTED := $(patsubst ./%,%,$(patsubst $(CURDIR)/%,%,$(sort \
	$(shell find $(FILES) -name node_modules -prune -o -type f -print))))
LINTED_SHELL := $(sort $(filter %.sh,$(LINTED)) $(shell \
	awk '/^.!.*[\/ ](ba)?sh$$/ { print FILENAME } { nextfile }' $(LINTED) </dev/null))
LINTED_PYTHON := $(filter %.py,$(LINTED))
LINTED_USER := $(filter-out %.bpf.c,$(filter %.c,$(LINTED)))
# The headers in bpf/ are checked through the programs, once for each object.
LINTED_SOURCES := $(if $(filter bpf/%.c bpf/%.h,$(LINTED)),$(BPF_VARIANTS))
LINTED_BPF := $(filter-out bpf/%,$(filter %.bpf.c,$(LINTED)))

# Runs the command $2 on the files $3, if there are any.
lint_with = $(if $(strip $3),$(or $(call step,$1,$(words $3) files),:) && $2 $3)
# clang-tidy counts on standard error the warnings that it hid in system headers.
tidy = clang-tidy --quiet $1 -- $2 -fno-caret-diagnostics
# The kernel hands a BPF program its pointers as integers.
tidy_bpf = $(call tidy,--checks=-performance-no-int-to-ptr $1,$(BPF_FLAGS) $2)

lint-files: lint-format lint-shell lint-python lint-types $(LINTED_SOURCES:%=lint-source/%) \
	$(LINTED_BPF:%=lint-bpf/%) $(LINTED_USER:%=lint-user/%)

lint-format:
	$(call lint_with,FORMAT,clang-format --dry-run --Werror,$(filter %.c %.h,$(LINTED)))

lint-shell:
	$(call lint_with,SHELL,shellcheck --external-sources,$(LINTED_SHELL))

lint-python:
	$(call lint_with,FLAKE8,flake8,$(LINTED_PYTHON))

lint-types:
	$(call lint_with,MYPY,mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy, \
		$(filter-out tests/%,$(LINTED_PYTHON)))

lint-user/%: always
	$(call step,LINT,$*)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -g0 -Werror -S -o /dev/null $*
	$(call tidy,$*,$(USER_FLAGS) $(CPPFLAGS))

lint-bpf/%: always
	$(call step,LINT,$*)
	$(CLANG) $(BPF_FLAGS) -Werror -S -o /dev/null $*
	$(call tidy_bpf,$*)

lint-source/%: always
	$(call step,LINT,bpf/ for $*)
	$(CLANG) $(BPF_FLAGS) $(BPF_FLAGS_$*) -Werror -S -o /dev/null bpf/stallsplit.bpf.c
	$(call tidy_bpf,bpf/stallsplit.bpf.c,$(BPF_FLAGS_$*))
endif
