"""Rounds the backbone of an ONNX model to 8 bits, without needing any photo."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array
from onnxruntime.quantization import quantize_dynamic
from scipy.linalg import hadamard

from tfzsl.backbones.plain_layers import PATCH_PRODUCT

_SMALL_KERNEL = 10_000
_CHANNELS_MIXED = 32


def quantise(source: Path, target: Path, scope: str) -> None:
    """Matrix products within `scope` compute in 8 bits. Convolutions would run slower, so only their kernels shrink."""
    model = onnx.load(source)
    graph = _Graph(model.graph)
    for name in {node.input[1] for node in model.graph.node if node.op_type == "Conv"} & graph.constants.keys():
        _shrink_kernel(graph, name)
    products = [node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in graph.constants]
    # Rounding the product of the patches' pixels costs more than rounding all the others does.
    products = [node for node in products if scope in node.name and PATCH_PRODUCT not in node.name]
    for given in dict.fromkeys(node.input[0] for node in products):
        _mix_channels(graph, [node for node in products if node.input[0] == given])
    for product in products:
        if (shape := graph.constants[product.input[1]].dims)[0] > shape[-1]:
            _scale_each_row(graph, product)
    graph.drop_unused_constants()
    if not (names := [node.name for node in products]):
        return onnx.save(model, target)
    # With the whole range, sums overflow on processors without VNNI.
    return quantize_dynamic(model, target, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=names)


def _shrink_kernel(graph: "_Graph", name: str) -> None:
    if (kernel := graph.taken(name)).size > _SMALL_KERNEL:
        steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3), keepdims=True), 1e-30) / 127
        parts = graph.constant(np.rint(kernel / steps).astype(np.int8)), graph.constant(steps.ravel())
        unpacked = graph.insert(0, "DequantizeLinear", *parts, axis=0)
        for node in graph.nodes:
            node.input[:] = [unpacked if each == name else each for each in node.input]


def _mix_channels(graph: "_Graph", products: list[Any]) -> None:
    """Turns the products' shared input and their kernels alike, which leaves the results as they were.

    A transformer has a few very large channels, beside which the rest would round to 0. Turning spreads them out.
    """
    if any(len(shape := graph.constants[each.input[1]].dims) != 2 or shape[0] % _CHANNELS_MIXED for each in products):
        return
    signs = np.random.default_rng(0).choice([-1, 1], _CHANNELS_MIXED)
    turn, given = (hadamard(_CHANNELS_MIXED) * signs / _CHANNELS_MIXED**0.5).astype(np.float32), products[0].input[0]
    groups = graph.insert(products[0], "Reshape", given, graph.constant(np.array([-1, _CHANNELS_MIXED], np.int64)))
    turned = graph.insert(products[0], "MatMul", groups, graph.constant(turn))
    turned = graph.insert(products[0], "Reshape", turned, graph.insert(products[0], "Shape", given))
    for product in products:
        kernel = graph.taken(product.input[1])
        kernel = (turn.T @ kernel.reshape(-1, _CHANNELS_MIXED, kernel.shape[1])).reshape(kernel.shape)
        product.input[:] = turned, graph.constant(kernel)


def _scale_each_row(graph: "_Graph", product: Any) -> None:
    """After a transformer's widest layers a few tokens can be fifty times the rest, which would then round to 0."""
    top = graph.insert(product, "ReduceMax", product.input[0], axes=[-1])
    scale = graph.insert(product, "Max", top, graph.constant(np.array(0.1, np.float32)))
    product.input[0] = graph.insert(product, "Div", product.input[0], scale)
    result, product.output[0] = product.output[0], f"{product.output[0]}/scaled"
    graph.insert(place := graph.place(product) + 1, "Mul", product.output[0], scale)
    graph.nodes[place].output[0] = result


class _Graph:
    """Adds constants and operations to an ONNX graph, and returns the names that it gave them."""

    def __init__(self, graph: Any) -> None:
        self.nodes, self._stored = graph.node, graph.initializer
        self.constants = {each.name: each for each in graph.initializer}
        self._replaced: set[str] = set()

    def taken(self, name: str) -> np.ndarray:
        self._replaced.add(name)
        return to_array(self.constants[name])

    def constant(self, value: np.ndarray) -> str:
        self._stored.append(from_array(value, name := f"int8/constant_{len(self._stored)}"))
        self.constants[name] = self._stored[-1]
        return name

    def place(self, node: Any) -> int:
        return list(self.nodes).index(node)

    def insert(self, before: Any, operation: str, *inputs: str, **attributes: Any) -> str:
        name, place = f"int8/{operation}_{len(self.nodes)}", before if isinstance(before, int) else self.place(before)
        self.nodes.insert(place, make_node(operation, inputs, [name], name, **attributes))
        return name

    def drop_unused_constants(self) -> None:
        unused = self._replaced - {name for node in self.nodes for name in node.input}
        for place in reversed([at for at, each in enumerate(self._stored) if each.name in unused]):
            del self._stored[place]
