"""The installed wheel."""

import gc
import hashlib
import os
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import isolane
import numpy as np
import onnx
import pytest

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 16, 40, 48), "f4")


def model_of(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> test {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model.SerializeToString()


LAYERS = model_of(
    "(float[N, 16, ?, W] x) => (float[N, 16, H, V] y) { a = Conv (x, w) y = Conv (a, w) }",
    w=RANDOM.standard_normal((16, 16, 3, 3), "f4"),
)
NEGATE = model_of("(float[] x) => (float[] y) { y = Neg (x) }")


def digest_of(model, x=X):
    return isolane.digest(model.run({"x": x}))


def test_it_describes_itself():
    model = isolane.Model(LAYERS)
    assert model.inputs == (isolane.Port("x", np.dtype("f4"), ("N", 16, None, "W")),)
    assert [port.name for port in model.outputs] == ["y"]
    assert (model.numerics, model.backend) == ("fast", isolane.backends()[0])
    assert isolane.Model(NEGATE).inputs[0].shape is None
    assert Path(isolane.__file__).with_name("py.typed").exists()


def test_back_ends_and_threads_change_no_bit():
    models = [
        isolane.Model(LAYERS, backend=b, threads=t) for b in isolane.backends() for t in (1, 7)
    ]
    assert models[-1].backend == "portable"
    assert len(set(map(digest_of, models))) == 1


@pytest.mark.parametrize(
    "x",
    [
        X.T,
        X[::-1, ::2, :, 5:],
        X.astype(">f4"),
        np.broadcast_to(X[0, 0, 0], (3, 48)),
        np.frombuffer(b"\0" + X.tobytes(), "f4", offset=1),
        np.frombuffer(X.tobytes(), "f4"),
        X[:0],
        np.float32(2),
    ],
    ids="transposed sliced swapped broadcast unaligned read-only empty scalar".split(),
)
def test_any_layout_is_taken(x):
    got = isolane.Model(NEGATE).run({"x": x})["y"]
    np.testing.assert_array_equal(got, -np.asarray(x, "f4"), strict=True)


@pytest.mark.parametrize("code", "b1 u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split())
def test_each_type_crosses_both_ways(code):
    x = np.arange(6).reshape(2, 3).astype(code)
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(x.dtype)).lower()
    model = isolane.Model(model_of(f"({name}[2, 3] x) => ({name}[3, 2] y) {{ y = Transpose (x) }}"))
    np.testing.assert_array_equal(model.run({"x": x})["y"], x.T, strict=True)


def test_numpy_copies_neither_a_dense_input_nor_an_output():
    model = isolane.Model(NEGATE)
    tracemalloc.start()
    model.run({"x": X})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes // 10


def test_outputs_are_writable_and_outlive_their_model():
    model = isolane.Model(NEGATE)
    first, second = model.run({"x": X})["y"][1:], model.run({"x": X})["y"]
    del model
    gc.collect()
    second[...] = 0
    np.testing.assert_array_equal(first, -X[1:])


@pytest.mark.parametrize(
    ("inputs", "kind", "message"),
    [
        ({}, ValueError, "input `x` is missing"),
        ({"x": X, "z": X}, ValueError, "no input `z`"),
        ({"x": X.astype("f8")}, ValueError, "input `x` holds f64"),
        ({"x": X[0]}, ValueError, "input `x` has shape"),
        ({"x": "text"}, TypeError, "input `x` holds <U4"),
        ({"x": [[1], [2, 3]]}, TypeError, "input `x` is not an array"),
        ({"x": np.full(3, 2, "u1").view(bool)}, ValueError, "input `x`: each bool"),
        (X, TypeError, r"mapping with the keys \['x'\]"),
    ],
)
def test_a_bad_input_is_named(inputs, kind, message):
    with pytest.raises(kind, match=message):
        isolane.Model(LAYERS).run(inputs)


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("absent.onnx", {}, FileNotFoundError, "absent.onnx"),
        (LAYERS[:100], {}, ValueError, "valid ONNX"),
        (model_of("(float[2, 2] x) => (float y) { y = Det (x) }"), {}, NotImplementedError, "Det"),
        (LAYERS, {"threads": 0}, ValueError, "threads is 0"),
        (LAYERS, {"numerics": "exact"}, ValueError, "numerics is `exact`"),
        (LAYERS, {"backend": "abacus"}, ValueError, "abacus"),
        (LAYERS, {"shapes": {"z": [1]}}, ValueError, "`z`"),
    ],
    ids="absent damaged unsupported threads numerics backend shapes".split(),
)
def test_a_bad_model_or_option_is_refused(source, options, kind, message):
    with pytest.raises(kind, match=message):
        isolane.Model(source, **options)


def test_a_saved_model_keeps_its_bits_and_its_numerics(tmp_path):
    model = isolane.Model(LAYERS, numerics="literal")
    model.save(tmp_path / "saved")
    for source in (tmp_path / "saved", model.to_bytes()):
        again = isolane.Model(source, backend="portable")
        assert (again.numerics, digest_of(again)) == ("literal", digest_of(model))
    with pytest.raises(ValueError, match="saved with literal"):
        isolane.Model(tmp_path / "saved", numerics="fast")


def test_the_digest_is_of_little_endian_bytes():
    assert isolane.digest([X.T.astype(">f4")]) == hashlib.sha256(X.T.tobytes()).hexdigest()


def test_random_values_follow_from_the_seed():
    model = isolane.Model(model_of("(float[] x) => (float[] y) { y = RandomNormalLike (x) }"))
    first, again, other = (isolane.digest(model.run({"x": X}, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_eight_threads_share_a_model():
    model, inputs = isolane.Model(LAYERS, threads=2), [X[:, :, index:] for index in range(8)]
    expected = [digest_of(model, x) for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda x: digest_of(model, x), inputs * 50)) == expected * 50


def test_a_run_releases_the_gil():
    model, go, has_run = isolane.Model(LAYERS), threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), has_run.set()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the other thread runs only if this one lets it.
    try:
        go.set()
        assert any(model.run({"x": X}) and has_run.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_child_that_is_forked_during_runs_has_threads_of_its_own():
    model, is_over = isolane.Model(LAYERS, threads=3), threading.Event()
    expected = digest_of(model)

    def keep_running():
        while not is_over.is_set():
            digest_of(model)

    def status_of_child():
        if child := os.fork():
            return os.waitpid(child, 0)[1]
        try:
            signal.alarm(60)
            os._exit(digest_of(model) != expected or len(os.listdir("/proc/self/task")) != 3)
        finally:
            os._exit(2)

    busy = threading.Thread(target=keep_running)
    busy.start()
    statuses = [status_of_child() for _ in range(20)]
    is_over.set()
    busy.join()
    assert statuses == [0] * 20


def test_a_thousand_models_leak_nothing():
    def resident_bytes_and_threads(count):
        for _ in range(count):
            isolane.Model(LAYERS, threads=2).run({"x": X})
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), len(os.listdir("/proc/self/task"))

    before, after = resident_bytes_and_threads(100), resident_bytes_and_threads(1000)
    # The weights alone would be 9 MB.
    assert after[0] - before[0] < 2_000_000
    # A thread that has been joined can stay listed for a moment.
    assert after[1] <= before[1] + 1
