"""Writes Keras models as ONNX into a folder, each with an input and Keras's output. It is a part of check.py."""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers


def main(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    plain = [
        keras.Input((28, 28, 1)),
        layers.Rescaling(0.5, 0.1),
        layers.Conv2D(8, 3, strides=2, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(3, 2, padding="same"),
        layers.SeparableConv2D(16, 3, activation="elu"),
        layers.Conv2DTranspose(4, 3, strides=2, padding="same"),
        layers.UpSampling2D(),
        layers.AveragePooling2D(3, padding="same"),
        layers.Flatten(),
        layers.Dropout(0.5),
        layers.Dense(10, activation="softmax"),
    ]
    mobile = keras.applications.MobileNetV3Small((96, 96, 3), weights=None, classes=10, classifier_activation=None)
    for name, model in {"plain": keras.Sequential(plain), "mobilenet": mobile}.items():
        x = np.random.default_rng(0).uniform(0, 9, (3, *model.input_shape[1:])).astype(np.float32)
        for layer in model.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.momentum = 0.0
        model(x, training=True)
        np.savez(folder / f"keras_{name}.npz", x, keras.ops.convert_to_numpy(model(x)))
        model.export(folder / f"keras_{name}.onnx", format="onnx", verbose=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
