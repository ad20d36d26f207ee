"""Writes the backend cases of the installed onnx package whose ports are floats, ints and bools, with some floats."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

PLAIN = {TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}


def main(folder: Path) -> None:
    # From version 2, NumPy transforms floats as floats, which leaves noise above the cases' tolerance in their zeros.
    inverse = np.fft.ifft

    def exact_inverse(x: Any, *arguments: Any, **options: Any) -> Any:
        return inverse(np.asarray(x, np.complex128), *arguments, **options)

    np.fft.ifft = exact_inverse
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        graph = case.model.graph
        types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        if not (types <= PLAIN and TensorProto.FLOAT in types):
            continue
        data = folder / "node" / case.name / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, data.parent / "model.onnx")
        for role, arrays in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, array in enumerate(arrays):
                tensor = array if isinstance(array, TensorProto) else numpy_helper.from_array(np.asarray(array))
                (data / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())
    print(f"onnx {onnx.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
