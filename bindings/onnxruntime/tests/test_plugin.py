"""Small models through the installed wheel, against ONNX Runtime's own kernels."""

import gc
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import isolane
import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_isolane as ep
import pytest
from onnx import numpy_helper

MINOR_VERSION = int(ort.__version__.split(".")[1])
SHAPE = (1, 8, 24, 24)
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal(SHAPE, "f4")
WEIGHTS = {
    "w": RANDOM.standard_normal((8, 8, 3, 3), "f4") / 8,
    "q": RANDOM.integers(-127, 127, (8, 8, 3, 3), "i1"),
    "scale": np.float32(1 / 512),
    "trips": np.int64(3),
    "ones": np.ones(4, "f4"),
}
CONV = "Conv <pads = [1, 1, 1, 1]>"
# isolane lacks it.
FOREIGN = "LpNormalization <axis = 1>"


def model_of(body, inputs="", outputs="float[N, 8, H, W] y", functions=""):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17, "local": 1]>
        test (float[N, 8, H, W] x {inputs}) => ({outputs}) {{ {body} }} {functions}""")
    words = body.replace("(", " ").replace(")", " ").replace(",", " ").split()
    for name in filter(words.__contains__, WEIGHTS):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(WEIGHTS[name]), name))
    return model.SerializeToString()


def branches(first, second):
    return f"""If <
        then_branch = one () => (float[N, 8, H, W] t) {{ {first} }},
        else_branch = other () => (float[N, 8, H, W] e) {{ {second} }}> (c)"""


WHOLE = model_of(f"a = {CONV} (x, w) b = Relu (a) y = {CONV} (b, w)")
SPLIT = model_of(f"a = {CONV} (x, w) b = {FOREIGN} (a) y = {CONV} (b, w)")


def run_and_list(model, tmp_path, **inputs):
    """Checks the outputs. Gives the number of groups that ran, and the runtime's own operators."""
    inputs = {"x": X} | inputs
    options = ep.add_to(ort.SessionOptions(), threads=2)
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    made = ort.InferenceSession(model, options, enable_fallback=False)
    expected = ort.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)
    for got, wanted in zip(made.run(None, inputs), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True)
    events = [event.get("args", {}) for event in json.loads(Path(made.end_profiling()).read_text())]
    nodes = [(it["provider"], it["op_name"]) for it in events if "provider" in it]
    others = [name for provider, name in nodes if provider != ep.get_ep_name()]
    return len(nodes) - len(others), [name for name in others if not name.startswith("Reorder")]


def test_a_supported_model_is_one_group(tmp_path):
    assert run_and_list(WHOLE, tmp_path) == (1, [])


def test_an_unsupported_operator_in_the_middle(tmp_path):
    assert run_and_list(SPLIT, tmp_path) == (2, ["LpNormalization"])


def test_two_branches_around_an_unsupported_operator(tmp_path):
    model = model_of(f"""a = {CONV} (x, w) b = {FOREIGN} (a) c = Relu (a) d = {CONV} (c, w)
        e = Mul (b, d) y = {CONV} (e, w)""")
    assert run_and_list(model, tmp_path) == (2, ["LpNormalization"])


def test_a_node_that_only_the_importer_refuses(tmp_path):
    resize = 'Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn">'
    model = model_of(f'a = {CONV} (x, w) b = {resize} (a, "", ones) y = {CONV} (b, w)')
    with pytest.raises(NotImplementedError):
        isolane.Model(model)
    assert run_and_list(model, tmp_path) == (2, ["Resize"])


def test_a_small_group_is_left_alone(tmp_path):
    model = model_of(f"a = {FOREIGN} (x) b = Neg (a) c = {FOREIGN} (b) y = {CONV} (c, w)")
    assert run_and_list(model, tmp_path) == (1, ["LpNormalization", "Neg", "LpNormalization"])


def test_a_computed_weight_after_an_unsupported_operator(tmp_path):
    model = model_of(f"""v = DequantizeLinear (q, scale) a = {CONV} (x, w) b = {FOREIGN} (a)
        y = {CONV} (b, v)""")
    assert run_and_list(model, tmp_path) == (2, ["LpNormalization"])


def test_a_function_of_the_model(tmp_path):
    function = f"""<domain: "local", opset_import: ["": 17]>
        Layer (i, k) => (o) {{ m = {CONV} (i, k) o = Relu (m) }}"""
    model = model_of("a = local.Layer (x, w) y = local.Layer (a, w)", functions=function)
    assert run_and_list(model, tmp_path) == (1, [])
    assert isolane.digest(ep.reproducible_session(model).run(None, {"x": X})) == isolane.digest(
        isolane.Model(model).run({"x": X})
    )


@pytest.mark.parametrize("condition", [False, True])
def test_an_if_is_taken_whole(tmp_path, condition):
    choice = branches(f"t = {CONV} (a, w)", "e = Add (a, x)")
    model = model_of(f"a = {CONV} (x, w) y = {choice}", ", bool c")
    assert run_and_list(model, tmp_path, c=np.array(condition)) == (1, [])


@pytest.mark.parametrize("condition", [False, True])
def test_an_input_that_only_branches_read(tmp_path, condition):
    model = model_of("y = " + branches(f"t = {CONV} (x, w)", "e = Neg (x)"), ", bool c")
    inputs = {"x": X, "c": np.array(condition)}
    groups, _ = run_and_list(model, tmp_path, **inputs)
    assert groups == (MINOR_VERSION >= 27)
    got = ep.reproducible_session(model).run(None, inputs)
    assert isolane.digest(got) == isolane.digest(isolane.Model(model).run(inputs))


@pytest.mark.parametrize("condition", [False, True])
def test_an_if_with_unsupported_branches(tmp_path, condition):
    choice = branches(
        f"m = {CONV} (a, w) t = {FOREIGN} (m)", f"n = {FOREIGN} (a) e = {CONV} (n, w)"
    )
    model = model_of(f"a = {CONV} (x, w) y = {choice}", ", bool c")
    groups, others = run_and_list(model, tmp_path, c=np.array(condition))
    assert groups == (2 if MINOR_VERSION >= 25 else 1)
    assert {"If", "LpNormalization"} <= set(others)


@pytest.mark.parametrize("step", [f"{CONV} (v, w)", "Tanh (v)"], ids=["open", "closed"])
def test_a_loop_is_taken_whole(tmp_path, step):
    model = model_of(f"""a = {CONV} (x, w)
        y = Loop <body = trip (int64 i, bool go, float[N, 8, H, W] v)
            => (bool on, float[N, 8, H, W] u) {{ on = Identity (go) u = {step} }}> (trips, , a)""")
    assert run_and_list(model, tmp_path) == (1, [])


@pytest.mark.parametrize("numerics", ["fast", "literal"])
@pytest.mark.parametrize("backend", isolane.backends())
def test_options_give_the_bits_of_the_module(numerics, backend):
    made = ep.reproducible_session(WHOLE, numerics=numerics, backend=backend, threads=3)
    model = isolane.Model(WHOLE, numerics=numerics)
    for x in (X, np.concatenate([X, -X])[:, :, 3:], X[:0]):
        assert isolane.digest(made.run(None, {"x": x})) == isolane.digest(model.run({"x": x}))


def test_the_seed_decides_random_values():
    model = model_of("y = RandomNormalLike (x)")
    got = isolane.digest(ep.reproducible_session(model, seed=5).run(None, {"x": X}))
    same, other = (isolane.digest(isolane.Model(model).run({"x": X}, seed=it)) for it in (5, 6))
    assert got == same != other


def test_a_reproducible_session_refuses_to_fall_back(capfd):
    with pytest.raises(Exception, match="fallback"):
        ep.reproducible_session(SPLIT)
    assert "the operator LpNormalization is not supported" in capfd.readouterr().err


@pytest.mark.parametrize("key", ["numerics", "backend", "threads", "seed", "colour"])
def test_a_bad_option_is_refused(key):
    ep.add_to(ort.SessionOptions())
    options = ort.SessionOptions()
    devices = [it for it in ort.get_ep_devices() if it.ep_name == ep.get_ep_name()]
    options.add_provider_for_devices(devices, {key: "green"})
    with pytest.raises(Exception, match=r"isolane: .*(green|colour)"):
        ort.InferenceSession(WHOLE, options, enable_fallback=False)


def test_a_failed_run_names_its_node_and_spoils_nothing():
    made = ep.reproducible_session(model_of("y = Add (x, z)", ", float[L] z"))
    with pytest.raises(Exception, match=r"isolane: node `y` \(Add\)"):
        made.run(None, {"x": X, "z": np.ones(5, "f4")})
    np.testing.assert_array_equal(made.run(None, {"x": X, "z": np.ones(1, "f4")})[0], X + 1)


@pytest.mark.parametrize("model", [WHOLE, SPLIT], ids=["whole", "split"])
def test_eight_threads_share_a_session(model):
    made = ort.InferenceSession(model, ep.add_to(ort.SessionOptions(), threads=2))
    inputs = [RANDOM.standard_normal((1, 8, 16 + 4 * index, 40), "f4") for index in range(8)]

    def digest_of(x):
        return isolane.digest(made.run(None, {"x": x}))

    expected = list(map(digest_of, inputs))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(digest_of, inputs * 100)) == expected * 100


def test_a_thousand_sessions_leak_nothing():
    def resident_bytes_and_threads(count):
        for _ in range(count):
            made = ep.reproducible_session(WHOLE, threads=2)
            assert isolane.digest(made.run(None, {"x": X})) == expected
        del made
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), len(os.listdir("/proc/self/task"))

    expected = isolane.digest(isolane.Model(WHOLE).run({"x": X}))
    before, after = resident_bytes_and_threads(100), resident_bytes_and_threads(1000)
    print(f"resident bytes and threads: {before}, then {after}")
    # The weights alone would be 2.3 MB.
    assert after[0] - before[0] < 1_000_000
    assert after[1] <= before[1]


@pytest.mark.skipif("CPP_EXAMPLE" not in os.environ, reason="CPP_EXAMPLE names no command")
def test_the_cpp_example_gives_the_bits_of_the_module(tmp_path):
    (tmp_path / "model.onnx").write_bytes(WHOLE)
    words = [*os.environ["CPP_EXAMPLE"].split(), tmp_path / "model.onnx"]
    got = list(map(float.fromhex, subprocess.check_output(words, text=True).split()))
    expected = isolane.Model(WHOLE).run({"x": np.full((1, 8, 1, 1), 0.5, "f4")})["y"]
    assert got == expected.ravel()[:4].tolist()
