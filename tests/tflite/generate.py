"""Writes cases/: small models as TensorFlow's converter saves them, each with rows and LiteRT's results for them.

It needs tensorflow-cpu, tf_keras and ai-edge-litert, from PyPI.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import litert
import numpy as np
import tensorflow as tf
import tf_keras

CASES = Path(__file__).parent / "cases"
ROWS = 6
L = keras.layers


def chain(shape: tuple[int, ...], *layers: Any, batch: int | None = None, dtype: str = "float32") -> Any:
    return keras.Sequential([keras.Input(shape, batch_size=batch, dtype=dtype), *layers])


def formula(shape: tuple[int, ...], body: Callable[[Any], Any]) -> Any:
    x = keras.Input(shape)
    return keras.Model(x, body(x))


def residual(x: Any) -> Any:
    x = L.ReLU(6)(L.BatchNormalization()(L.Conv2D(6, 3, 2, "same")(x)))
    y = L.Conv2D(6, 1)(L.DepthwiseConv2D(3, padding="same", activation="relu")(x))
    x = L.MaxPool2D(2, 1)(L.ReLU()(x + y) - L.Conv2D(6, 1)(y))
    x = L.AveragePooling2D(3, 2, "same")(L.DepthwiseConv2D(2, depth_multiplier=2)(L.ZeroPadding2D(((0, 1), (2, 0)))(x)))
    return L.Softmax()(L.Flatten()(L.Conv2D(5, 2)(x)))


def gated(x: Any) -> Any:
    x = L.Conv2D(8, 3, dilation_rate=2, padding="same", groups=2, activation="hard_silu")(x)
    gate = L.Dense(8, activation="sigmoid")(L.GlobalAveragePooling2D(keepdims=True)(x))
    x = L.Concatenate()([x * gate, L.LeakyReLU()(L.Conv2D(3, 1)(x))])
    return L.Dense(4, activation="tanh")(L.GlobalMaxPool2D()(x))


def moved(x: Any) -> Any:
    a, b = tf.split(tf.pad(x, [[0, 0], [1, 2], [0, 0], [0, 0]], "SYMMETRIC"), 2, 3)
    y = tf.stack(tf.unstack(tf.nn.space_to_depth(a[:, 1:, ::-1], 2), axis=1)[::-1], 2)[..., None, 1:7:2]
    z = tf.gather(tf.transpose(tf.pad(b, [[0, 0], [0, 0], [2, 1], [0, 0]], "REFLECT"), [0, 3, 1, 2]), [3, 0], axis=2)
    z = tf.where(z > 0, tf.math.cumsum(z, 3), tf.math.l2_normalize(z, -1))[:, -1]
    return tf.concat([tf.reshape(y, [1, -1]), tf.reshape(z, [1, -1]), tf.cast(tf.argmax(z, 2), tf.float32)], 1)


def fused_lstm(both_ways: bool) -> Any:
    """The converter gives a quantized LSTM that goes both ways scales that disagree."""
    layers = tf_keras.layers
    first = layers.LSTM(6, return_sequences=True)
    stack = [layers.Bidirectional(first) if both_ways else first, layers.LSTM(5), layers.Dense(3)]
    return tf_keras.Sequential([tf_keras.Input((7, 4), batch_size=1), *stack])


def sequence() -> Any:
    stack = [L.Conv1D(8, 3, padding="causal", dilation_rate=2), L.MaxPool1D(), L.LayerNormalization()]
    return chain((20, 5), *stack, L.GlobalAveragePooling1D(), L.Dense(3, activation="gelu"))


def decoder() -> Any:
    stack = [L.Conv2DTranspose(4, 3, 2, "same"), L.PReLU("ones", shared_axes=[1, 2]), L.UpSampling2D()]
    return chain((3, 2, 3), *stack, L.Resizing(7, 9), L.Resizing(5, 4, "nearest"), L.Conv2DTranspose(2, 2, 3))


def loops() -> Any:
    stack = [L.Bidirectional(L.GRU(4, return_sequences=True)), L.LSTM(5, return_sequences=True), L.SimpleRNN(3)]
    return chain((6,), L.Embedding(10, 4), *stack, batch=1, dtype="int32")


def dense() -> Any:
    return chain((40,), L.Dense(33, activation="relu"), L.Dense(7))


# Each model, and the forms that it is saved in. The test takes a case's tolerance from its form.
MODELS: dict[str, tuple[Callable[[], Any], str]] = {
    "dense": (dense, "float half hybrid int8 uint8 inner int16"),
    "residual": (lambda: formula((11, 9, 3), residual), "float int8"),
    "gated": (lambda: formula((7, 6, 4), gated), "float near"),
    "sequence": (sequence, "float"),
    "decoder": (decoder, "float near"),
    "resized": (lambda: chain((3, 4, 2), L.UpSampling2D(interpolation="bilinear"), L.Resizing(5, 11)), "int8"),
    "moved": (lambda: chain((4, 4, 4), L.Lambda(moved), batch=1), "float"),
    "attention": (lambda: formula((5, 6), lambda x: L.MultiHeadAttention(2, 4)(x, x)), "float"),
    "loops": (loops, "float"),
    "lstm": (lambda: fused_lstm(False), "near"),
    "bidirectional": (lambda: fused_lstm(True), "float"),
}


def convert(model: Any, form: str) -> bytes:
    def samples() -> Iterator[list[np.ndarray]]:
        for _ in range(30):
            yield [np.random.uniform(-1, 1, (1, *model.inputs[0].shape[1:])).astype(np.float32)]

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.exclude_conversion_metadata = True
    converter.optimizations = [] if form == "float" else [tf.lite.Optimize.DEFAULT]
    if form == "half":
        converter.target_spec.supported_types = [tf.float16]
    elif form not in ("float", "hybrid"):
        converter.representative_dataset = samples
        ports = {"uint8": tf.uint8, "int16": tf.int16, "inner": tf.float32}.get(form, tf.int8)
        converter.inference_input_type = converter.inference_output_type = ports
    if form == "int16":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    return bytes(converter.convert())


def main() -> None:
    CASES.mkdir(exist_ok=True)
    for name, (build, forms) in MODELS.items():
        keras.utils.set_random_seed(1)
        model = build()
        model.set_weights([w + np.random.uniform(-0.2, 0.2, w.shape) for w in model.get_weights()])
        for form in forms.split():
            path = CASES / f"{name}-{form}.tflite"
            path.write_bytes(convert(model, form))
            rows = litert.random_rows(path, ROWS)
            np.save(path.with_suffix(".x.npy"), rows)
            np.save(path.with_suffix(".y.npy"), litert.predict(path, rows))
    unsupported = chain((2, 2, 4), L.Lambda(lambda x: tf.math.top_k(tf.nn.local_response_normalization(x), 2).values))
    (CASES.parent / "unsupported.tflite").write_bytes(convert(unsupported, "float"))


if __name__ == "__main__":
    main()
