"""ONNX Runtime and OpenVINO, on ONNX files."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from worker import Job, Work

if TYPE_CHECKING:
    import openvino

# Its inputs are named x0, x1 and so on. The results may be overwritten by the next call.
Graph = Callable[[Sequence[NDArray[np.generic]]], list[NDArray[np.float32]]]


def onnx_runtime_graph(path: Path, threads: int, alone: bool = True) -> Graph:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not alone:  # or one graph's threads slow the other's
        options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    names = [f"x{i}" for i in range(len(session.get_inputs()))]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def import_openvino() -> ModuleType:
    """Without its converter, which sends usage statistics when it is imported."""
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    module: ModuleType = openvino
    return module


def round_weights_to_int8(model: "openvino.Model") -> None:
    """With a scale for each output, in the form that makes OpenVINO quantise the inputs at run time."""
    ov = import_openvino()
    ops = ov.opset13
    for node in model.get_ordered_ops():
        if node.get_type_name() != "MatMul" or node.input_value(1).get_node().get_type_name() != "Constant":
            continue
        weights = node.input_value(1).get_node().data
        weights = weights if node.get_attributes()["transpose_b"] else weights.T
        scales = np.abs(weights).max(1, keepdims=True).clip(1e-30) / 127
        stored = ops.constant(np.ascontiguousarray(np.rint(weights / scales) + 128, np.uint8))
        zeros = ops.constant(np.full(scales.shape, 128, np.uint8))
        restored = ops.multiply(ops.subtract(ops.convert(stored, "f32"), ops.convert(zeros, "f32")), scales)
        node.output(0).replace(ops.matmul(node.input_value(0), restored, False, True).output(0))


def openvino_request(model: "openvino.Model", job: Job) -> "openvino.InferRequest":
    if job.precision == "int8":
        round_weights_to_int8(model)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,  # a virtual machine's cores may look like the threads of one
        "INFERENCE_PRECISION_HINT": "bf16" if job.precision == "bfloat16" else "f32",
    }
    return import_openvino().Core().compile_model(model, "CPU", settings).create_infer_request()


def openvino_graph(path: Path, job: Job) -> Graph:
    request = openvino_request(import_openvino().Core().read_model(path), job)
    return lambda inputs: list(request.infer(list(inputs), share_inputs=True, share_outputs=True).values())


def infer(job: Job) -> Work:
    path = Path(job.settings["graph"])
    graph = openvino_graph(path, job) if job.contestant == "OpenVINO" else onnx_runtime_graph(path, job.threads)
    x = job.read("x")
    if "rows" in job.settings:
        batches = [x.reshape(job.number("rows"), -1)]
    elif "images" in job.settings:
        batches = [x.reshape([job.number(name) for name in ("images", "height", "width", "inputs")])]
    elif len(set(lengths := job.numbers("lengths"))) == 1:
        batches = [x.reshape(len(lengths), lengths[0], -1)]
    else:
        batches = np.split(x.reshape(1, sum(lengths), -1), np.cumsum(lengths)[:-1], 1)
    job.write("output", *(graph([batch])[0].copy() for batch in batches))

    def work() -> None:
        for batch in batches:
            graph([batch])

    return work


def step(job: Job) -> Work:
    graph = onnx_runtime_graph(Path(job.settings["graph"]), job.threads)
    samples = list(job.read("x").reshape(-1, 1, 1, 1))

    def work() -> list[NDArray[np.float32]]:
        state, results = [np.zeros((1, 1, 40), np.float32)] * 2, []
        for x in samples:
            y, *state = graph([x, *state])
            results.append(y)
        return results

    job.write("output", *work())
    return work
