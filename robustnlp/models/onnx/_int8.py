"""Rounding a graph's weights to 8 bits."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization  # type: ignore[import-untyped]

from robustnlp._quiet import first_line
from robustnlp.models.onnx._session import Graph


def quantized(data: bytes) -> Graph:
    model = onnx.load_from_string(data)
    quantization.quant_utils.add_pre_process_metadata(model)  # Or it advises a step that gains nothing here.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        try:
            # With all 8 bits, sums overflow on processors without VNNI, which then give other scores than those with.
            quantization.quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        except (RuntimeError, ValueError, AssertionError) as error:
            raise ValueError(f"the model cannot be rounded to int8 ({first_line(error):.200}): keep float32") from error
        return Graph(path.read_bytes())
