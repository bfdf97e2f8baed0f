"""PyTorch against ONNX Runtime and OpenVINO: one forward pass of each backbone, and a cold start.

Needs `pip install onnx onnxruntime openvino nncf`. Each runtime is timed in a process of its own.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MODELS = {
    "openai-community/gpt2": [(1, 1), (1, 16), (16, 32)],
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": [(1, 16), (16, 64)],
}
RUNTIMES = ["torch-float32", "torch-bfloat16", "torch-int8", "onnx-int8", "openvino-bfloat16", "openvino-int8"]


def body(name: str) -> Any:
    import torch
    from transformers import AutoModel

    from tonedown.runtime.hub import load_pretrained, locate

    class Body(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            options = {"activation_function": "gelu_pytorch_tanh"} if "gpt2" in name else {}
            self.model = load_pretrained(AutoModel, locate(name), use_cache=False, **options)

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            # GPT-2's own way to build its mask uses an operation that cannot be exported.
            places = torch.arange(ids.shape[1])
            mask = ((places > places[:, None]) * -1e4).to(self.model.dtype)[None, None] if "gpt2" in name else None
            return self.model(ids, attention_mask=mask).last_hidden_state

    return Body().eval()


def export(name: str, folder: Path) -> None:
    import nncf
    import openvino
    import torch
    from onnxruntime.quantization import quantize_dynamic

    plain = str(folder / "plain.onnx")
    example = (torch.ones(2, 8, dtype=torch.long),)
    torch.onnx.export(body(name), example, plain, input_names=["ids"], dynamic_axes={"ids": [0, 1]}, dynamo=False)
    quantize_dynamic(plain, folder / "int8.onnx")
    model = openvino.convert_model(plain)
    openvino.save_model(model, folder / "bfloat16.xml")
    openvino.save_model(nncf.compress_weights(model), folder / "int8.xml")


def load(runtime: str, name: str, folder: Path) -> Callable[[Any], Any]:
    library, precision = runtime.split("-")
    if library == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(folder / "int8.onnx")
        return lambda ids: session.run(None, {"ids": ids})
    if library == "openvino":
        import openvino

        hint = {"INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32"}
        return openvino.Core().compile_model(folder / f"{precision}.xml", "CPU", hint)
    import torch

    from tonedown.runtime.device import Runtime
    from tonedown.runtime.linear import freeze_for_inference

    model = body(name)
    freeze_for_inference(model, Runtime.choose("cpu", precision))
    return torch.inference_mode()(lambda ids: model(torch.from_numpy(ids)))


def measure(runtime: str, name: str, folder: Path) -> None:
    start = time.perf_counter()
    import numpy as np

    run = load(runtime, name, folder)
    run(np.ones((1, 8), dtype=np.int64))
    cells = [f"{time.perf_counter() - start:.1f} s"]
    for shape in MODELS[name]:
        ids, times = np.random.default_rng(0).integers(1000, 9000, shape), []
        for _ in range(7):
            start = time.perf_counter()
            run(ids)
            times.append(time.perf_counter() - start)
        cells.append(f"{np.median(times) * 1000:.1f} ms")
    print(f"| {runtime} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        job, name, folder = sys.argv[1:]
        export(name, Path(folder)) if job == "export" else measure(job, name, Path(folder))
    else:
        for name, shapes in MODELS.items():
            print(f"\n{name}: cold start, then rows x tokens {shapes}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                for job in ["export", *RUNTIMES]:
                    subprocess.run([sys.executable, __file__, job, name, folder], check=False, timeout=180)
