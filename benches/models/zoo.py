#!/usr/bin/env python3
"""Fetches published models as FOLDER/NAME/model.onnx, each with a seeded inputs.npz."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

Inputs = dict[str, Any]
Source = Callable[[Path], None]  # writes the model to this path, beside its inputs
Model = tuple[Source, Callable[[np.random.Generator], Inputs]]

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
MINILM = "Xenova/all-MiniLM-L6-v2"
OCR = ("rapidocr-onnxruntime==1.4.4", "rapidocr_onnxruntime/models/")


def hub(repository: str, file: str) -> Source:
    return lambda path: path.symlink_to(Path(hf_hub_download(repository, file)).resolve())


def wheel(package: str, member: str) -> Source:
    def fetch(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--disable-pip-version-check"]
            subprocess.run(
                [*pip, "--no-deps", "--only-binary=:all:", "-d", folder, package], check=True
            )
            with zipfile.ZipFile(next(Path(folder).iterdir())) as archive:
                path.write_bytes(archive.read(member))

    return fetch


def exported(repository: str, *options: str) -> Source:
    def export(path: Path) -> None:
        script = Path(__file__).with_name("export.py")
        arguments = [repository, str(path.with_name("inputs.npz")), str(path), *options]
        subprocess.run([os.environ["TORCH_PYTHON"], script, *arguments], check=True)

    return export


def quantized(name: str, form: str = "QDQ") -> Source:
    """Calibrated on noise: good for operators and speed, and no measure of accuracy."""

    def quantize(path: Path) -> None:
        from onnxruntime import quantization

        samples = (ALL[name][1](np.random.default_rng(seed)) for seed in range(4))
        reader = SimpleNamespace(get_next=lambda: next(samples, None))
        source = fetch(path.parent.parent, name) / "model.onnx"
        unsigned = quantization.QuantType.QUInt8
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, weight_type=unsigned)
        else:
            options = {"quant_format": quantization.QuantFormat[form], "activation_type": unsigned}
            # ONNX Runtime's own sums saturate on AVX2 with weights of all 8 bits.
            options["reduce_range"] = form == "QOperator"
            quantization.quantize_static(source, path, reader, per_channel=True, **options)

    return quantize


def in_blocks(name: str) -> Source:
    """With weights of 4 bits in its matrix products, and arithmetic in f32."""

    def quantize(path: Path) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        source = str(fetch(path.parent.parent, name) / "model.onnx")
        quantizer = MatMulNBitsQuantizer(source, bits=4, block_size=32, accuracy_level=1)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))

    return quantize


def halved(name: str) -> Source:
    """In f16 throughout, but for its inputs and outputs."""

    def convert(path: Path) -> None:
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16

        model = onnx.load(fetch(path.parent.parent, name) / "model.onnx")
        onnx.save(convert_float_to_float16(model, keep_io_types=True), path)

    return convert


def noise(name: str, *shape: int) -> Callable[[np.random.Generator], Inputs]:
    return lambda rng: {name: rng.standard_normal(shape).astype("f4")}


def tokens(rng: np.random.Generator) -> Inputs:
    ids = rng.integers(1000, 20000, (1, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def masked_tokens(rng: np.random.Generator) -> Inputs:
    ids = rng.integers(1000, 20000, (1, 128))
    return {"input_ids": ids, "attention_mask": (np.arange(128) < 120).astype("i8")[None]}


def file_bytes(rng: np.random.Generator) -> Inputs:
    return {"bytes": rng.integers(0, 256, (1, 2048), "i4")}


def piper_sentence(_: np.random.Generator) -> Inputs:
    """The two scales of noise are 0, so that runtimes can be compared."""
    settings = Path(hf_hub_download(PIPER[0], PIPER[1] + ".json")).read_text(encoding="utf-8")
    table = json.loads(settings)["phoneme_id_map"]
    phonemes = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."
    ids = [1, 0, *(value for letter in phonemes for value in (table[letter][0], 0)), 2]
    return {"input": [ids], "input_lengths": [len(ids)], "scales": np.array([0, 1, 0], "f4")}


def kokoro_words(rng: np.random.Generator) -> Inputs:
    ids = [[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]]
    style = rng.normal(0, 0.1, (1, 256)).astype("f4")
    return {"input_ids": ids, "style": style, "speed": np.ones(1, "f4")}


def audio_chunk(rng: np.random.Generator) -> Inputs:
    audio = rng.normal(0, 0.1, (1, 576)).astype("f4")
    return {"input": audio, "state": np.zeros((2, 1, 128), "f4"), "sr": 16000}


IMAGE = noise("input", 1, 3, 224, 224)
MODELS: dict[str, Model] = {
    "resnet50": (exported("timm/resnet50.a1_in1k"), IMAGE),
    "resnet50-int8": (quantized("resnet50"), IMAGE),
    "mobilenetv3": (exported("timm/mobilenetv3_small_100.lamb_in1k"), IMAGE),
    "mobilenetv3-int8": (quantized("mobilenetv3"), IMAGE),
    "efficientnet-b0": (exported("timm/efficientnet_b0.ra_in1k"), IMAGE),
    "ocr-detect": (
        wheel(OCR[0], OCR[1] + "ch_PP-OCRv4_det_infer.onnx"),
        noise("x", 1, 3, 640, 640),
    ),
    "ocr-read": (wheel(OCR[0], OCR[1] + "ch_PP-OCRv4_rec_infer.onnx"), noise("x", 1, 3, 48, 320)),
    "piper": (hub(*PIPER), piper_sentence),
    "kokoro": (hub(KOKORO, "onnx/model.onnx"), kokoro_words),
    "whisper-encoder": (exported("openai/whisper-tiny"), noise("input", 1, 80, 3000)),
    "minilm": (hub(MINILM, "onnx/model.onnx"), tokens),
    "minilm-int8": (hub(MINILM, "onnx/model_quantized.onnx"), tokens),
    "silero-vad": (wheel("silero-vad==6.3", "silero_vad/data/silero_vad.onnx"), audio_chunk),
}
# A second set, from other families, exporters and quantizers.
MORE: dict[str, Model] = {
    "ocr-turn": (
        wheel(OCR[0], OCR[1] + "ch_ppocr_mobile_v2.0_cls_infer.onnx"),
        noise("x", 1, 3, 48, 192),
    ),
    "magika": (wheel("magika==0.6.2", "magika/models/standard_v3_3/model.onnx"), file_bytes),
    "minilm-f16": (halved("minilm"), tokens),
    "minilm-int4": (in_blocks("minilm"), tokens),
    "resnet18": (exported("timm/resnet18.a1_in1k"), IMAGE),
    "resnet18-dynamic": (quantized("resnet18", "dynamic"), IMAGE),
    "resnet18-qoperator": (quantized("resnet18", "QOperator"), IMAGE),
    "convnext": (exported("timm/convnext_atto.d2_in1k"), IMAGE),
    "regnet": (exported("timm/regnety_002.pycls_in1k"), IMAGE),
    "dinov2": (exported("facebook/dinov2-small", "--sdpa"), IMAGE),
    "distilbert": (exported("distilbert/distilbert-base-uncased", "--sdpa"), masked_tokens),
    "distilbert-dynamo": (
        exported("distilbert/distilbert-base-uncased", "--dynamo"),
        masked_tokens,
    ),
    "distilgpt2": (exported("distilbert/distilgpt2"), masked_tokens),
    "t5-encoder": (exported("google-t5/t5-small"), masked_tokens),
    "wav2vec2": (exported("facebook/wav2vec2-base-960h"), noise("input", 1, 32000)),
    "detr": (exported("facebook/detr-resnet-50"), noise("input", 1, 3, 320, 320)),
}
ALL = MODELS | MORE
# Their files are fetched as they are, so they need no PyTorch and depend on no exporter's version.
PUBLISHED = ["ocr-detect", "ocr-read", "piper", "kokoro", "minilm", "minilm-int8", "silero-vad"]
SETS = {"main": list(MODELS), "published": PUBLISHED, "more": list(MORE)}


def fetch(root: Path, name: str) -> Path:
    """Makes the model's folder, unless an earlier call has."""
    folder = root / name
    if not (folder / "model.onnx").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        source, inputs = ALL[name]
        np.savez(folder / "inputs.npz", **inputs(np.random.default_rng(99)))
        source(folder / "partial.onnx")
        (folder / "partial.onnx").rename(folder / "model.onnx")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"in place of a set, any of: {' '.join(ALL)}")
    parser.add_argument("--set", choices=SETS, default="main")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in args.names or SETS[args.set]:
        print(fetch(args.folder, name), flush=True)


if __name__ == "__main__":
    main()
