"""Checks `isolane run` on timm's trained ResNet-18, against Pillow and ONNX Runtime."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from PIL import ExifTags, Image
from safetensors.numpy import load_file, save_file

Floats = NDArray[np.float32]

REPOSITORY = "timm/resnet18.a1_in1k"
TOLERANCE = 1e-4  # of the largest logit
CATS = range(281, 286)  # ImageNet's tabby, tiger, Persian, Siamese and Egyptian cats


@dataclass
class Outcome:
    input: Floats
    logits: Floats
    best: int


def run_isolane(isolane: Path, weights: Path, image: Path, dtype: str = "f32") -> Outcome:
    with TemporaryDirectory() as folder:
        prepared, logits = Path(folder, "input.npy"), Path(folder, "logits.npy")
        command: list[str | Path] = [isolane, "run", "--model", "resnet-18", "--json"]
        command += ["--weights", weights, "--image", image, "--dtype", dtype]
        command += ["--save-input", prepared, "--save-logits", logits]
        report = json.loads(subprocess.check_output(command))
        return Outcome(np.load(prepared), np.load(logits), report["top5"][0]["class"])


def resnet18_nodes() -> list[NodeProto]:
    """The network as PyTorch runs it: NCHW, with its batch norms unfolded."""
    nodes: list[NodeProto] = []

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x: str, name: str, norm: str, kernel: int, stride: int) -> str:
        x = node("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[kernel // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts), epsilon=1e-5)

    x = node("Relu", conv(node("Transpose", "input", perm=[0, 3, 1, 2]), "conv1", "bn1", 7, 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = node("Relu", conv(x, f"{name}.conv1", f"{name}.bn1", 3, stride))
            y = conv(y, f"{name}.conv2", f"{name}.bn2", 3, 1)
            if stride > 1:
                x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 1, stride)
            x = node("Relu", node("Add", x, y))
    node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    return nodes


def run_onnx_runtime(tensors: dict[str, Floats], image: Floats) -> Floats:
    nodes = resnet18_nodes()
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, image.shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    # Its optimizer would fold the batch norms, which is part of what is being checked.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.asarray(session.run(None, {"input": image})[0])


def prepare_with_pillow(image: Image.Image, config: dict[str, Any]) -> Floats:
    size = config["input_size"][-1]
    shorter = int(size / config["crop_pct"])
    width, height = (int(shorter * side / min(image.size)) for side in image.size)
    resized = image.resize((width, height), Image.Resampling[config["interpolation"].upper()])
    top, left = round((height - size) / 2), round((width - size) / 2)
    samples = np.asarray(resized, np.float32)[None, top : top + size, left : left + size]
    mean, deviation = (np.asarray(config[name], np.float32) for name in ("mean", "std"))
    return np.asarray((samples / np.float32(255) - mean) / deviation)


def require(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"error: it is not so that {claim}")
    print(f"ok: {claim}")


def main(isolane: Path, scratch: Path) -> None:
    weights = Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    tensors = {name: x for name, x in load_file(weights).items() if x.dtype == np.float32}
    cat = Path(str(distribution("scikit-image").locate_file("skimage/data/chelsea.png")))
    photo = Image.open(cat).convert("RGB")

    ours = run_isolane(isolane, weights, cat)
    pillows = prepare_with_pillow(photo, config["pretrained_cfg"])
    require(np.array_equal(ours.input, pillows), "the prepared input equals Pillow's")
    theirs = run_onnx_runtime(tensors, ours.input)
    error = float(np.abs(ours.logits - theirs).max() / np.abs(theirs).max())
    require(
        error <= TOLERANCE, f"the logits are within {TOLERANCE} of ONNX Runtime's ({error:.1e})"
    )
    require(ours.best in CATS, f"the photo's class ({ours.best}) is a cat")
    for dtype in ("f16", "int8"):
        best = run_isolane(isolane, weights, cat, dtype).best
        require(best == ours.best, f"its class in {dtype} ({best}) is the same")

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(scratch / "cat.jpg", quality=95, exif=exif)
    halves = {name: tensor.astype(np.float16) for name, tensor in tensors.items()}
    save_file(halves, scratch / "f16.safetensors")
    lossy = run_isolane(isolane, scratch / "f16.safetensors", scratch / "cat.jpg")
    require(np.abs(lossy.input - pillows).mean() < 0.05, "a sideways JPEG is turned upright")
    require(lossy.best in CATS, f"its class with f16 weights ({lossy.best}) is a cat")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isolane", type=Path, help="the command to check")
    with TemporaryDirectory() as scratch:
        main(parser.parse_args().isolane, Path(scratch))
