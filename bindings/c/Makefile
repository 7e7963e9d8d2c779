# Builds and installs the C library, on Linux with GNU make and binutils. docs/c.md has the details.
#
#     make install PREFIX=DIR [DESTDIR=STAGE] [TARGET=aarch64-unknown-linux-gnu]

PREFIX ?= /usr/local
CARGO ?= cargo
CARGO_FLAGS ?= --locked --package isolane-c
CARGO_TARGET_DIR ?= ../../target
CROSS_COMPILE ?= $(if $(TARGET),$(subst -unknown-,-,$(TARGET))-)
ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../../Cargo.toml)
# Structs grow by their size field, so this changes only if a promise is broken.
SONAME := libisolane.so.0
# What Rust's standard library needs, besides libc and the compiler's unwinder.
SYSTEM_LIBS := -lpthread -ldl -lm

RELEASE := $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)release
BUILD := $(RELEASE)/c
PACKAGE_FILES := isolane.pc isolaneConfig.cmake isolaneConfigVersion.cmake
ROOT := $(DESTDIR)$(PREFIX)

.PHONY: all install FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/libisolane.a $(BUILD)/$(SONAME) $(PACKAGE_FILES:%=$(BUILD)/%)

$(RELEASE)/libisolane_c.a: FORCE
	$(CARGO) build --release --target-dir $(CARGO_TARGET_DIR) $(TARGET:%=--target %) $(CARGO_FLAGS)

# Rust's archive exports its whole standard library, which would clash with any other Rust library
# in the engine. This object has only what the API reaches, and only the API is global in it.
# Symbols are listed with readelf, since nm can choke on the LLVM bitcode in Rust's objects.
$(BUILD)/isolane.o: $(RELEASE)/libisolane_c.a Makefile
	mkdir -p $(@D)
	$(CROSS_COMPILE)readelf --syms --wide $< | \
	    awk '$$5 == "GLOBAL" && $$8 ~ /^isolane_/ { print $$8 }' | sort -u >$(@D)/exports
	$(CROSS_COMPILE)ld -r --gc-sections --force-group-allocation --strip-debug \
	    $$(sed 's/^/-u /' $(@D)/exports) $< -o $@
	$(CROSS_COMPILE)readelf --syms --wide $@ | awk '$$7 == "UND" { print $$8 }' >$(@D)/imports
	$(CROSS_COMPILE)objcopy --keep-global-symbols $(@D)/exports \
	    --strip-unneeded-symbols $(@D)/imports -R .llvmbc -R .llvmcmd $@

$(BUILD)/libisolane.a: $(BUILD)/isolane.o
	$(CROSS_COMPILE)ar crsD $@ $<

$(BUILD)/$(SONAME): $(BUILD)/isolane.o
	$(CC) -shared -Wl,-soname,$(SONAME),--gc-sections,--as-needed,-z,defs,-z,relro,-z,now \
	    $(LDFLAGS) $< $(SYSTEM_LIBS) -o $@

$(BUILD)/%: package/%.in Makefile ../../Cargo.toml
	mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/; s/@SONAME@/$(SONAME)/; s/@SYSTEM_LIBS@/$(SYSTEM_LIBS)/' $< >$@

install: all
	install -D -m 644 -t "$(ROOT)/include" include/isolane.h
	install -D -m 644 -t "$(ROOT)/lib" $(BUILD)/libisolane.a
	install -D -m 755 -t "$(ROOT)/lib" $(BUILD)/$(SONAME)
	ln -sf $(SONAME) "$(ROOT)/lib/libisolane.so"
	install -D -m 644 -t "$(ROOT)/lib/pkgconfig" $(BUILD)/isolane.pc
	install -D -m 644 -t "$(ROOT)/lib/cmake/isolane" $(BUILD)/*.cmake
