"""Exports published weights with PyTorch, for zoo.py."""

import argparse
import warnings
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


class FirstOutput(torch.nn.Module):
    """Calls a model of `transformers` with its inputs in order, for its main result."""

    def __init__(self, inner: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.inner(inputs[0], **dict(zip(self.names[1:], inputs[1:], strict=True)))[0]


def load(repository: str, names: list[str], attention: str) -> torch.nn.Module:
    """Of a model with an encoder and a decoder of text, only the encoder."""
    if repository.startswith("timm/"):
        model = timm.create_model(repository.removeprefix("timm/").split(".")[0])
        model.load_state_dict(load_file(hf_hub_download(repository, "model.safetensors")))
        return model
    model = transformers.AutoModel.from_pretrained(repository, attn_implementation=attention)
    model.config.use_cache = False
    has_two_parts = model.config.model_type in {"whisper", "t5"}
    return FirstOutput(model.encoder if has_two_parts else model, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("inputs", help="an .npz file")
    parser.add_argument("output")
    parser.add_argument("--sdpa", action="store_true", help="trace PyTorch's fused attention")
    parser.add_argument("--dynamo", action="store_true", help="use the newer exporter")
    args = parser.parse_args()
    warnings.filterwarnings("ignore")
    samples = dict(np.load(args.inputs))
    names = list(samples)
    traced = {"opset_version": 17, "dynamic_axes": {name: {0: "batch"} for name in names}}
    with torch.no_grad():
        torch.onnx.export(
            load(args.repository, names, "sdpa" if args.sdpa else "eager").eval(),
            tuple(torch.from_numpy(sample) for sample in samples.values()),
            args.output,
            input_names=names,
            output_names=["output"],
            dynamo=args.dynamo,
            **({"external_data": False} if args.dynamo else traced),
        )


if __name__ == "__main__":
    main()
