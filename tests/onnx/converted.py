"""Writes models by tf2onnx and skl2onnx into a folder. It runs where TensorFlow and scikit-learn are installed."""

import sys
import warnings
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from keras import layers
from skl2onnx import to_onnx
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler


def attending(shape: list[int]) -> Any:
    x = keras.Input(shape)
    mixed = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    return keras.Model(x, layers.Dense(3, "silu")(layers.GlobalAveragePooling1D()(mixed)))


def keras_models() -> dict[str, tuple[Any, list[int]]]:
    image, steps = [16, 16, 3], [12, 8]
    convolutions = [
        *(layers.Conv2D(8, 3, 2, "same", activation="relu"), layers.BatchNormalization(), layers.DepthwiseConv2D(3)),
        *(layers.UpSampling2D(interpolation="bilinear"), layers.Conv2DTranspose(4, 3, 2), layers.MaxPool2D()),
        *(layers.Flatten(), layers.Dense(5, "softmax")),
    ]
    recurrences = [layers.Bidirectional(layers.LSTM(6, return_sequences=True)), layers.GRU(5), layers.Dense(2)]
    masked = [layers.Masking(), layers.SimpleRNN(4, return_sequences=True, go_backwards=True), layers.Conv1D(3, 2)]
    return {
        "cnn": (keras.Sequential(convolutions), image),
        "rnn": (keras.Sequential(recurrences), steps),
        "masked_rnn": (keras.Sequential(masked), steps),
        "attention": (attending(steps), steps),
    }


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    keras.utils.set_random_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (model, shape) in keras_models().items():
        model(np.zeros([1, *shape], np.float32))
        signature = [tf.TensorSpec([None, *shape], name="x")]
        function = tf.function(model, input_signature=signature)
        onnx.save(tf2onnx.convert.from_function(function, signature, opset=17)[0], folder / f"tf2onnx_{name}.onnx")

    x = np.random.default_rng(0).normal(size=(90, 5)).astype(np.float32)
    labels = 10 * x[:, :3].argmax(1)
    pipelines = {
        "mlp": (make_pipeline(StandardScaler(), Normalizer(), MLPClassifier((8,), random_state=0)), labels),
        "binary": (make_pipeline(SimpleImputer(), MLPClassifier((8,), random_state=0)), labels > 0),
        "regressor": (make_pipeline(MinMaxScaler(), MLPRegressor(hidden_layer_sizes=(8,), random_state=0)), x[:, 0]),
        "logistic": (LogisticRegression(), labels),
        "ridge": (Ridge(), x[:, :2]),
    }
    for name, (pipeline, targets) in pipelines.items():
        onnx.save(to_onnx(pipeline.fit(x, targets), x[:1], target_opset=17), folder / f"skl2onnx_{name}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
