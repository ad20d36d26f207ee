"""The peers on an int8 TFLite file: LiteRT with XNNPACK, and ONNX Runtime on the same layers in QDQ form."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

# A bare call, and one that gives the results for a row.
type Twin = tuple[Callable[[], object], Callable[[np.ndarray], np.ndarray]]


def xnnpack(path: Path) -> Twin:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()

    def results_of(row: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row[None])
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]

    return interpreter.invoke, results_of


class Translator:
    """Knows the operators of the MLPerf Tiny models. Activations are uint8, on which ONNX Runtime is fastest on x86."""

    def __init__(self, path: Path) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
        self.graph = self.model.subgraphs[0]
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = output or f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def scaling(self, index: int) -> tuple[Any, Any]:
        quantization = self.graph.tensors[index].quantization
        return np.float32(quantization.scale[0]), np.uint8(quantization.zeroPoint[0] + 128)

    def read(self, index: int, order: tuple[int, ...] | None = None) -> str:
        tensor = self.graph.tensors[index]
        data = self.model.buffers[tensor.buffer].data
        if data is None:
            return self.node("DequantizeLinear", f"t{index}", *self.scaling(index))
        values = data.view(np.int8 if len(tensor.shape) > 1 else np.int32).reshape(tensor.shape).transpose(order)
        scales = np.broadcast_to(tensor.quantization.scale, len(values))
        return self.node("DequantizeLinear", values, scales, np.zeros(len(values), values.dtype), axis=0)

    def operator(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        kind, kinds = max(code.builtinCode, code.deprecatedBuiltinCode), schema.BuiltinOperator
        options, inputs, x = operator.builtinOptions, operator.inputs, self.read(operator.inputs[0])
        if kind in (kinds.CONV_2D, kinds.DEPTHWISE_CONV_2D):
            groups = 1 if kind == kinds.CONV_2D else int(self.graph.tensors[inputs[1]].shape[3])
            weight = self.read(inputs[1], (0, 3, 1, 2) if kind == kinds.CONV_2D else (3, 0, 1, 2))
            sliding: dict[str, Any] = {
                "auto_pad": "VALID" if options.padding else "SAME_UPPER",
                "strides": [options.strideH, options.strideW],
            }
            return self.node("Conv", x, weight, self.read(inputs[2]), group=groups, **sliding)
        if kind == kinds.FULLY_CONNECTED:
            return self.node("Gemm", x, self.read(inputs[1], (0, 1)), self.read(inputs[2]), transB=1)
        if kind == kinds.ADD:
            return self.node("Add", x, self.read(inputs[1]))
        if kind == kinds.RESHAPE:
            return self.node("Reshape", x, np.array([1, -1]))
        return self.node({kinds.AVERAGE_POOL_2D: "GlobalAveragePool", kinds.SOFTMAX: "Softmax"}[kind], x)

    def translate(self) -> bytes:
        """A ReLU needs no node, as its result's zero point is the least."""
        first, last = self.graph.inputs[0], self.graph.outputs[0]
        shape = [int(extent) for extent in self.graph.tensors[first].shape]
        self.node("Transpose", "x", output=f"t{first}", perm=[0, 3, 1, 2] if len(shape) == 4 else [0, 1])
        for operator in self.graph.operators:
            result = operator.outputs[0]
            self.node("QuantizeLinear", self.operator(operator), *self.scaling(result), output=f"t{result}")
        ports = [onnx.helper.make_tensor_value_info(*port) for port in (("x", 2, shape), (f"t{last}", 2, None))]
        graph = onnx.helper.make_graph(self.nodes, "twin", ports[:1], ports[1:], self.constants)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def onnx_runtime(path: Path) -> Twin:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(Translator(path).translate(), options)
    x, binding = np.zeros(session.get_inputs()[0].shape, np.uint8), session.io_binding()
    y = session.run(None, {"x": x})[0]
    binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(y))

    def results_of(row: np.ndarray) -> np.ndarray:
        x[0] = row.astype(int) + 128
        session.run_with_iobinding(binding)
        return y[0].astype(int) - 128

    return lambda: session.run_with_iobinding(binding), results_of
