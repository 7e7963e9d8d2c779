# Builds the two modules of isolane.mjs, beside it. docs/webassembly.md has the details.

CARGO ?= cargo
CARGO_FLAGS ?= --locked
CARGO_TARGET_DIR ?= ../../target
TARGET := wasm32-unknown-unknown

FEATURES_simd := +simd128
FEATURES_relaxed := +simd128,+relaxed-simd

.PHONY: all FORCE

all: isolane-relaxed.wasm isolane-simd.wasm

isolane-%.wasm: FORCE
	RUSTFLAGS='-C target-feature=$(FEATURES_$*)' $(CARGO) build --release --package isolane-wasm \
	    --target $(TARGET) --target-dir $(CARGO_TARGET_DIR) $(CARGO_FLAGS)
	cp $(CARGO_TARGET_DIR)/$(TARGET)/release/isolane_wasm.wasm $@
