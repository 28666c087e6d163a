"""One step of a bundle's network as an ONNX graph. It rounds where NumPy does, so the two give the same logits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import inliner, numpy_helper, parser

from olai.inference.bundle import Bundle
from olai.inference.cells import OUTPUT_GRID, cell_class
from olai.inference.layers import first_table, on_grid, output_kernel
from olai.inference.stream import Floats

_OPSET, _IR_VERSION = 18, 8  # ONNX Runtime has had these since 1.14


def save_onnx(bundle: Bundle, file: Path) -> None:
    """`symbols`, `state` and perhaps `label` give `logits` and `next_state`. The first state is all zeros."""
    weights, shape = bundle.weights, bundle.manifest.settings.network
    cell = cell_class(shape.cell)(shape.units)
    scales = cell.prepare(np.ones(cell.gates * shape.units, np.float32))

    def rounded(name: str) -> Floats:
        return on_grid(cell.prepare(weights[name])) / scales

    constants = {"table": first_table(weights), "grid": np.array(OUTPUT_GRID, np.float32)}
    constants |= {"output_kernel": on_grid(output_kernel(weights)), "output_bias": weights["output.bias"]}
    states = [[f"{name}{layer}" for name in cell.states] for layer in range(shape.layers)]
    every = [name for own in states for name in own]
    inputs, lines = ["int64[batch] symbols", f"float[batch, {len(every) * shape.units}] state"], []
    lines += [f"{', '.join(every)} = Split <axis = 1, num_outputs = {len(every)}> (state)"]
    if "labels" in weights:
        inputs, constants = [*inputs, "int64[batch] label"], constants | {"labels": weights["labels"]}
        lines += ["of_symbol = Gather(table, symbols)", "of_label = Gather(labels, label)"]
        lines += ["inputs0 = Add(of_symbol, of_label)"]
    else:
        lines += ["inputs0 = Gather(table, symbols)"]
    for n, own in enumerate(states):
        constants[f"recurrent{n}"] = rounded(f"layer{n}.recurrent")
        if n:
            constants |= {f"kernel{n}": rounded(f"layer{n}.kernel"), f"bias{n}": weights[f"layer{n}.bias"]}
            lines += [f"inputs{n} = Gemm(output{n - 1}, kernel{n}, bias{n})"]
        lines += [f"read{n} = olai.Rounded({own[0]}, grid)", f"carried{n} = MatMul(read{n}, recurrent{n})"]
        lines += [f"{_next(own)} = olai.Step(inputs{n}, carried{n}, {', '.join(own)})"]
        lines += [f"output{n} = olai.Rounded(next_{own[0]}, grid)"]
    lines += [f"logits = Gemm(output{shape.layers - 1}, output_kernel, output_bias)"]
    lines += [f"next_state = Concat <axis = 1> ({_next(every)})"]
    body, function = "\n".join(lines), f'<domain: "olai", opset_import: ["" : {_OPSET}]>'
    model = parser.parse_model(f"""
        <ir_version: {_IR_VERSION}, opset_import: ["" : {_OPSET}, "olai" : 1], producer_name: "olai">
        step ({", ".join(inputs)})
            => (float[batch, {len(bundle.tokenizer)}] logits, float[batch, {len(every) * shape.units}] next_state)
        {{ {body} }}
        {function} Step (inputs, carried, {", ".join(cell.states)}) => ({_next(cell.states)}) {{ {cell.onnx_step} }}
        {function} Rounded (values, grid) => (rounded)
        {{ steps = Div(values, grid) whole = Round(steps) rounded = Mul(whole, grid) }}
    """)
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in constants.items())
    onnx.save(inliner.inline_local_functions(model), file)


def _next(states: Sequence[str]) -> str:
    return ", ".join(f"next_{name}" for name in states)
