# Installing and packaging. An installed pairbench is a tree laid out like a checkout, with the
# workloads' sources to snapshot and build, and a symbolic link to its program from bin.

PREFIX ?= /usr/local
# The directory is passed in the environment, so that the shell interprets none of its characters.
install uninstall: export INSTALL_ROOT = $(DESTDIR)$(PREFIX)

$(BUILD)/man/pairbench.1: packaging/pairbench.1.in packaging/write-man $(PAIRBENCH)
	@mkdir -p $(@D)
	packaging/write-man $(PAIRBENCH) <$< >$@

WORKLOAD_SOURCES = Makefile scripts/deps scripts/find-cuda harness/base harness/runtime/worker workloads \
    kernels baseline manifests

.PHONY: install uninstall dist deb wheel wheel-tree check-install
install: all $(BUILD)/man/pairbench.1
	packaging/install $(BUILD) $(CPU_PROGRAMS) $(LAUNCHER) $(STEPPER) $(if $(CUDA),$(GPU_PROGRAMS) $(BUILD)/ptx) \
	    $(WORKLOAD_SOURCES)

uninstall:
	packaging/install --remove

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=pairbench-$(VERSION)/ -o $(BUILD)/pairbench-$(VERSION).tar.gz HEAD
	@echo "$(BUILD)/pairbench-$(VERSION).tar.gz, from the last commit"

deb: all $(BUILD)/man/pairbench.1
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb/debian/pairbench PREFIX=/usr
	packaging/pack-deb $(BUILD) $(VERSION)

wheel: | $(AFTER_DEPS)
	@mkdir -p $(BUILD)
	python3 packaging/wheel_backend.py $(BUILD)

# A wheel may depend on no system library but the C library. It contains only the harness's
# binaries, and builds each workload on demand.
WHEEL_BUILD = $(BUILD)/wheel
# libarchive's table of formats references the unused xar writer, which would link libxml2 and ICU.
WITHOUT_XAR = -Wl,--defsym=archive_write_set_format_xar=archive_write_set_format_gnutar
wheel-tree:
	$(MAKE) --no-print-directory BUILD=$(WHEEL_BUILD) LIBS='-l:libjansson.a -l:libcrypto.a -lm' \
	    PARENT_LIBS='$(WITHOUT_XAR) $(patsubst %,-l:lib%.a,archive nettle lzma zstd bz2 z)' \
	    $(WHEEL_BUILD)/bin/pairbench $(WHEEL_BUILD)/include/pairbench.h
	packaging/stage-wheel $(WHEEL_BUILD) $(WORKLOAD_SOURCES)

check-install: | $(AFTER_DEPS)
	scripts/check-install
