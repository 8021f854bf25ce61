# make              build, and stage the install tree in build/prefix
# make demo         install what is missing, then build and run a solver
# make test         install what is missing, then run the lints and every test
# make test-quick   rebuild, then run the core's tests and the basic programs
# make programs     run the test programs whose names hold ONLY=text
# make test-gfx942     run the programs for gfx90a on gfx942, as a discrete GPU and as an APU
# make test-checker    check the programs, and mutants of them
# make test-clang-23   run the programs for GPUs as clang 23 compiles them
# make test-aarch64    build for aarch64, and run the programs and the Rust examples under qemu
# make lint         check formatting and lints
# make bench        measure us beside upstream
# make install      copy the tree to PREFIX; make uninstall removes it
# make dist         write a tarball and a .deb to build/dist
# make gpu-bundle   pack tests and benchmarks for a machine with a GPU in build/gpu-bundle
#
# docs/manual/command.md describes the variables.

PREFIX ?= /usr/local
PROFILE ?= release
PLUGINS ?= host cuda amdgpu
VENDOR_MATH ?= yes
LINK_HSA ?= no
SETUP ?= yes
BUILD ?= build
CARGO ?= cargo
export PREFIX LLVM_PREFIX DESTDIR LIBDIR_SUFFIX OVERWRITE PROFILE PLUGINS VENDOR_MATH LINK_HSA BUILD
export GPU_TARGETS ONLY

XTASK = $(CARGO) run --quiet --package xtask --example xtask --
MUTANTS = $(CARGO) run --quiet --package omptarget-testkit --example mutants --
SIDE_BY_SIDE = packaging/scripts/side-by-side
# Lints and tests need no device runtime of their own, which takes a while to build.
NO_DEVICE_RUNTIME = OMPTARGET_INTERNAL_NO_DEVICE_RUNTIME=1
TEST = $(NO_DEVICE_RUNTIME) $(CARGO) test --workspace
SET_UP = $(if $(filter no,$(SETUP)),:,packaging/scripts/setup)
LINTER = PYTHONPATH="$$BUILD/python-tools" "$$BUILD"/python-tools/bin
SOURCES = git ls-files -z --cached --others --exclude-standard

.PHONY: all bench demo test test-quick programs test-checker test-gfx942 test-clang-23 test-aarch64 lint install uninstall dist gpu-bundle clean
.NOTPARALLEL:

all:
	@$(XTASK) stage

install uninstall:
	@$(XTASK) $@

dist:
	@PREFIX="$$BUILD/dist/tree" LLVM_PREFIX= DESTDIR= LIBDIR_SUFFIX= VENDOR_MATH=no $(XTASK) install >/dev/null
	@packaging/scripts/dist "$$BUILD/dist/tree" "$$BUILD/dist"

demo:
	@$(SET_UP) demo
	@$(XTASK) stage
	@packaging/scripts/demo

bench:
	@$(SET_UP) test
	@$(XTASK) stage
	@$(CARGO) run --quiet --package omptarget-benches --example compare
	@$(CARGO) bench --quiet --package omptarget-examples
	@$(CARGO) bench --quiet --package omptarget-sim-ptx

gpu-bundle:
	@$(SET_UP) demo
	@$(XTASK) stage
	@$(CARGO) run --quiet --package omptarget-testkit --example gpu-bundle -- pack "$$BUILD/gpu-bundle"

test:
	@$(SET_UP) test
	@$(CARGO) build --quiet --package xtask --example xtask
	@$(SIDE_BY_SIDE) '$(MAKE) --no-print-directory lint && $(TEST) --tests --no-run' '$(MAKE) --no-print-directory all'
	$(SIDE_BY_SIDE) '$(TEST) --tests --no-fail-fast' '$(TEST) --test install -- --ignored'
	$(TEST) --doc
	$(CARGO) test --package omptarget-conformance --features link-hsa

programs: all
	@$(CARGO) test --quiet --package omptarget-testkit --test programs -- $(ONLY)

test-quick:
	@$(SET_UP) test
	@$(MAKE) --no-print-directory programs PROFILE=quick ONLY=basics/
	$(CARGO) test --quiet --package omptarget-core

test-checker:
	@$(SET_UP) test
	TEST_CHECK=1 $(MAKE) --no-print-directory programs
	$(MUTANTS) sm_90 "$$ONLY"
	$(MUTANTS) --races sm_90 "$$ONLY"

test-gfx942:
	@$(SET_UP) test
	TEST_INSTEAD=gfx90a=gfx942 $(MAKE) --no-print-directory programs
	TEST_INSTEAD=gfx90a=gfx942-apu $(MAKE) --no-print-directory programs

# Naming the usual compiler has cargo look for the others again.
test-clang-23:
	@$(SET_UP) test
	@$(SET_UP) clang-23
	PATH="$$(realpath "$$BUILD")/clang-23/bin:$$PATH" OMPTARGET_CLANG=clang-22 TEST_INSTEAD=22=23 \
		$(MAKE) --no-print-directory programs

test-aarch64:
	@$(SET_UP) test
	@$(SET_UP) aarch64
	@tests/aarch64/run

lint:
	$(CARGO) fmt --all --check
	$(NO_DEVICE_RUNTIME) $(CARGO) check --workspace --locked
	$(NO_DEVICE_RUNTIME) $(CARGO) clippy --workspace --all-targets -- -D warnings
	$(SOURCES) 'device-rtl/*.cpp' 'device-rtl/*.h' 'benches/gpu-bundle/bench/*' | xargs -0r clang-format-22 --dry-run -Werror
	RUSTDOCFLAGS=-Dwarnings $(CARGO) doc --no-deps --package libomptarget-rs --package omptarget-build
	$(SOURCES) | xargs -0 grep -lZE '^#!/(usr/bin/env ba|bin/(ba)?)sh' | xargs -0 shellcheck -x -P SCRIPTDIR
	$(LINTER)/ruff check --no-cache packaging/spack tests/clang-23
	$(LINTER)/ruff format --no-cache --check packaging/spack tests/clang-23
	$(LINTER)/mypy --config-file packaging/spack/mypy.ini packaging/spack
	$(LINTER)/tclint packaging/omptarget.in

clean:
	$(CARGO) clean
	rm -rf "$$BUILD"
