"""Reads what write.cpp writes with the real tensorboard, Pillow and h5py. Run it with `./run interop`."""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def check_events(folder: Path) -> None:
    events = EventAccumulator(str(folder)).Reload()
    assert [(event.step, event.value) for event in events.Scalars('loss "é"')] == [(1, 0.5), (2, -0.25)]
    assert events.Tags()["images"] == ["attention/0", "attention/1"]
    (image,) = events.Images("attention/1")
    assert (image.step, image.height, image.width) == (300, 2, 2)
    assert np.array(Image.open(io.BytesIO(image.encoded_image_string))).tolist() == [[0, 85], [170, 255]]
    ramp = np.linspace(0, 255, 90000).reshape(300, 300)
    assert np.abs(np.array(Image.open(folder / "ramp.png")) - ramp).max() <= 0.5


def check_data(folder: Path) -> None:
    with h5py.File(folder / "data.hdf5") as file:
        assert file["inputs"].dtype == np.float32
        assert file["inputs"][:].tolist() == [[0, 1], [2, 3], [4, 5]]
        assert file["seqLengths"][:].tolist() == [[1, 3], [2, 0]]
        assert file["seqTags"].asstr()[:].tolist() == ["first", "zwölf"]
        assert file["targets/data/classes"][:].tolist() == [3, 1, 2]
        assert file["targets/size"].attrs["classes"].tolist() == [4, 1]


def check_model(folder: Path) -> None:
    with h5py.File(folder / "model.hdf5") as file:
        assert [file.attrs[key] for key in ("epoch", "update_step", "n_in")] == [3, 40, 2]
        assert json.loads(file.attrs["json"])["output"]["from"] == ["a", "data"]
        assert (file["n_out"].attrs["classes"], file["n_out/dim"].attrs["classes"]) == (2, 1)
        assert "training" in file
        assert np.array(file["output"].attrs["class"], dtype=str) == "softmax"
        assert {name: values[:].tolist() for name, values in file["output"].items()} == {
            "W_in_a_output": [[0, 1]],
            "W_in_data_output": [[2, 3], [4, 5]],
            "b_output": [0, 0],
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        subprocess.run([sys.argv[1], name], check=True)
        check_events(Path(name))
        check_data(Path(name))
        check_model(Path(name))

    print("interop: ok")


if __name__ == "__main__":
    main()
