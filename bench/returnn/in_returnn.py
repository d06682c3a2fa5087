"""Trains a config in RETURNN, in the current folder, and then runs its last checkpoint on dev.hdf5.

It writes returnn.json, with the times and the best hypotheses, and returnn.npz, with the posteriors.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import returnn.__main__ as returnn_main
import tensorflow as tf
from returnn.datasets.hdf import HDFDataset
from returnn.tf.engine import Runner
from returnn.tf.network import TFNetwork

Sequence = dict[str, Any]


def train() -> float:
    """The seconds of the last epoch's updates, without its validation and its checkpoint."""
    seconds = []
    run = Runner.run

    def timed(runner: Runner, report_prefix: str) -> None:
        start = time.perf_counter()
        run(runner, report_prefix)
        if report_prefix.startswith("train"):
            seconds.append(time.perf_counter() - start)

    Runner.run = timed
    returnn_main.execute_main_task()
    return seconds[-1]


def sequences_in(path: str) -> list[Sequence]:
    data = HDFDataset(files=[path])
    data.initialize()
    data.init_seq_order(epoch=1)
    data.load_seqs(0, data.num_seqs)
    return [{key: data.get_data(i, key) for key in ("data", "classes")} for i in range(data.num_seqs)]


def feed_of(network: TFNetwork, batch: list[Sequence]) -> dict[Any, Any]:
    feed = {network.extern_data.get_batch_info().dim: len(batch)}
    for key, data in network.extern_data.data.items():
        arrays = [sequence[key] for sequence in batch]
        padded = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
        for row, array in zip(padded, arrays, strict=True):
            row[: len(array)] = array
        feed |= {data.placeholder: padded, data.get_sequence_lengths(): [len(array) for array in arrays]}
    return feed


def with_output(layers: dict[str, Any], path: str) -> dict[str, Any]:
    """RETURNN builds a layer in a loop only if it is marked."""
    name, _, inner = path.partition("/")
    change = {"unit": with_output(layers[name]["unit"], inner)} if inner else {"is_output_layer": True}
    return layers | {name: layers[name] | change}


def outputs_of(layer: str, *, search: bool) -> tuple[list[Any], float]:
    """Each sequence's output when it runs alone, so that no padding is read; and the seconds for all as one batch."""
    config = returnn_main.config
    sequences = sequences_in("dev.hdf5")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        network = TFNetwork(config=config, train_flag=False, search_flag=search)
        network.construct_from_dict(with_output(config.typed_value("network"), layer))
        output = network.get_layer(layer).output.copy_as_batch_major()
        network.load_params_from_file(f"models/network.{config.int('num_epochs', 1):03}", session)
        wanted = (output.placeholder, output.get_sequence_lengths())
        alone = [session.run(wanted, feed_of(network, [sequence])) for sequence in sequences]
        start = time.perf_counter()
        session.run(wanted, feed_of(network, sequences))
        return [values[0, : lengths[0]] for values, lengths in alone], time.perf_counter() - start


def main() -> None:
    config, posteriors = sys.argv[1:]
    returnn_main.init(config_filename=config, config_updates={"log_verbosity": 3, "device": "cpu", "tf_log_dir": None})
    results: dict[str, Any] = {"train": train()}
    returnn_main.engine.finalize()
    arrays, _ = outputs_of(posteriors, search=False)
    np.savez("returnn.npz", posteriors=np.concatenate(arrays))
    if "decision" in returnn_main.config.typed_value("network"):
        hypotheses, results["search"] = outputs_of("decision", search=True)
        results["hypotheses"] = [labels.tolist() for labels in hypotheses]
    Path("returnn.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
