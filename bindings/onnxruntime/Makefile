# Builds and installs the plug-in for C and C++ programs. docs/onnxruntime.md has the details.
#
#     make install PREFIX=DIR [DESTDIR=STAGE] [TARGET=aarch64-unknown-linux-gnu]

PREFIX ?= /usr/local
CARGO ?= cargo
CARGO_FLAGS ?= --locked --package isolane-onnxruntime
CARGO_TARGET_DIR ?= ../../target

LIBRARY := $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)release/libonnxruntime_ep_isolane.so

.PHONY: all install

all:
	$(CARGO) build --release --target-dir $(CARGO_TARGET_DIR) $(TARGET:%=--target %) $(CARGO_FLAGS)

install: all
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/lib" $(LIBRARY)
