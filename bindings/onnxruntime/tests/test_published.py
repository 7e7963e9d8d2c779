"""Published models and a published client, through both installed wheels.

MODELS names the folder that benches/models/zoo.py has filled, and ISOLANE the command.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import isolane
import numpy as np
import onnxruntime as ort
import onnxruntime_ep_isolane as ep
import pytest

FOLDERS = sorted(Path(os.environ["MODELS"]).glob("*/model.onnx")) if "MODELS" in os.environ else []
# Without a real voice, ONNX Runtime differs from itself by 100%.
UNSTABLE = {"kokoro"}


def error(got, expected):
    return np.linalg.norm(got.astype("f8") - expected) / np.linalg.norm(expected.astype("f8"))


@pytest.fixture(scope="module", params=FOLDERS, ids=lambda file: file.parent.name)
def case(request, tmp_path_factory):
    """A file, its inputs, and the digest and the outputs of `isolane run`."""
    file, saved = request.param, tmp_path_factory.mktemp("run") / "outputs.npz"
    inputs = file.with_name("inputs.npz")
    words = [os.environ["ISOLANE"], "run", file, "--inputs", inputs, "--outputs", saved]
    report = json.loads(subprocess.check_output([*words, "--once", "--json"]))
    return file, dict(np.load(inputs)), report["digest"], dict(np.load(saved))


def test_the_module_gives_the_bits_of_the_command(case):
    file, inputs, digest, _ = case
    assert isolane.digest(isolane.Model(file).run(inputs)) == digest


def test_a_reproducible_session_gives_the_bits_of_the_command(case):
    file, inputs, digest, _ = case
    assert isolane.digest(ep.reproducible_session(file).run(None, inputs)) == digest


def test_default_settings_are_right(case):
    """ci/models.py holds the command's outputs to the runtime's."""
    file, inputs, _, expected = case
    made = ort.InferenceSession(file, ep.add_to(ort.SessionOptions()), enable_fallback=False)
    assert made.get_providers()[0] == ep.get_ep_name()
    # In int8, one byte that rounds the other way at a near tie can grow that much.
    most = 0.25 if file.parent.name.endswith("int8") else 1e-3
    for port, got in zip(made.get_outputs(), made.run(None, inputs), strict=True):
        assert got.shape == expected[port.name].shape
        assert np.isfinite(got).all()
        print(f"{port.name} is off by {error(got, expected[port.name]):.1e}")
        assert file.parent.name in UNSTABLE or error(got, expected[port.name]) <= most


def test_rapidocr_reads_a_page(tmp_path):
    pytest.importorskip("rapidocr_onnxruntime")
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (640, 200), "white")
    font = ImageFont.load_default(48)
    ImageDraw.Draw(page).multiline_text(
        (30, 30), "The same bits\non every CPU", "black", font, spacing=30
    )
    page.save(tmp_path / "page.png")
    example = Path(__file__).parent.parent / "examples" / "read_text.py"
    text = subprocess.check_output([sys.executable, example, tmp_path / "page.png"], text=True)
    assert "".join(text.split()) == "ThesamebitsoneveryCPU"
