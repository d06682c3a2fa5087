"""A config's net dict as JSON."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from returnn.tensor import Dim, Tensor, batch_dim, single_step_dim
from returnn.tensor.marked_dim import MarkedDim

Value = Any  # whatever a config holds
Layers = dict[str, Value]

# The variables that say what the data are, and which defaults hold.
KEPT_VARIABLES = ("extern_data", "num_inputs", "num_outputs", "sparse_input", "behavior_version")


class Converter:
    """Makes Python values plain. It remembers what it could not, such as functions."""

    def __init__(self) -> None:
        self.names: dict[Dim, str] = {batch_dim: "B", single_step_dim: "single_step"}
        self.refused: list[str] = []

    def name_of(self, dim: Dim) -> str:
        if dim not in self.names:
            base = re.sub(r"[^\w-]+", "_", dim.description or "dim").strip("_")
            taken = {name[5:-1].partition("=")[0] for name in self.names.values()}
            free = next(name for name in (base, *(f"{base}_{i}" for i in range(len(taken) + 1))) if name not in taken)
            self.names[dim] = f"(dim:{free})" if dim.dimension is None else f"(dim:{free}={dim.dimension})"
        return self.names[dim]

    def plain(self, value: Value) -> Value:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        match value:
            case float() if math.isinf(value):
                return str(value)
            case None | bool() | int() | float() | str():
                return value
            case dict():
                return {str(self.plain(key)): self.plain(part) for key, part in value.items()}
            case list() | tuple() | range():
                return [self.plain(part) for part in value]
            case set() | frozenset():
                return sorted((self.plain(part) for part in value), key=str)
            case Dim():
                return self.name_of(value)
            case MarkedDim():
                return self.name_of(value.tag)
            case Tensor():
                return self.plain(value.get_kwargs(include_special_axes=False))
            case tf.DType():
                return value.name
        what = f"the function {getattr(value, '__name__', value)}" if callable(value) else f"a {type(value).__name__}"
        self.refused.append(what)
        return f"({what})"


def inner_networks(layer: dict[str, Any]) -> Iterator[Layers]:
    for key in ("subnetwork", "unit", "true_layer", "false_layer"):
        inner = layer.get(key)
        if isinstance(inner, dict):
            yield from inner_networks(inner) if isinstance(inner.get("class"), str) else [inner]


def all_layers(layers: Layers, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """By their full names. Inner layers come first."""
    for name, layer in layers.items():
        if isinstance(layer, dict):
            for inner in inner_networks(layer):
                yield from all_layers(inner, f"{prefix}{name}/")
            yield prefix + name, layer


def spell_out_defaults(layer: dict[str, Any], variables: dict[str, Any]) -> None:
    """What RETURNN takes from the config, or where a net dict's defaults are not RETURNN's."""
    if layer.get("loss") and variables.get("target", "classes") != "classes":
        layer.setdefault("target", variables["target"])
    if variables.get("param_variational_noise"):
        layer.setdefault("param_variational_noise", variables["param_variational_noise"])
    if layer.get("class") == "rec" and isinstance(layer.get("unit"), dict):
        layer.setdefault("from", "data")
        layer.pop("direction", None)  # RETURNN runs such a loop forward in any case


def network_of(variables: dict[str, Any]) -> Layers:
    """The last epoch's, if it changes. Its "#config" goes into `variables`."""
    if variables.get("get_network"):
        layers = variables["get_network"](epoch=variables.get("num_epochs", 1))
    else:
        layers = variables.get("network")
    if not isinstance(layers, dict):
        raise ValueError("the config has no net dict: neither `network` nor `get_network`")
    if variables.get("default_input", "data") != "data":
        raise ValueError('`default_input` is not implemented: name that key in the layers, as "data:KEY"')
    variables.update(layers.get("#config", {}))
    return {name: layer for name, layer in layers.items() if not name.startswith("#")}


def copied(value: Value) -> Value:
    """Configs often use one dict for several layers. Dim objects stay the same ones."""
    return {key: copied(part) for key, part in value.items()} if isinstance(value, dict) else value


def net_dict_of(variables: dict[str, Any], spec_augment: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The JSON, and for each layer that holds Python code, what that is."""
    layers = copied(network_of(variables))
    by_name = dict(all_layers(layers))
    for name in spec_augment:
        if by_name.get(name, {}).get("class") != "eval":
            raise ValueError(f"--spec-augment: the config has no eval layer '{name}'")
        source = by_name[name].get("from", "data")
        by_name[name].clear()
        by_name[name].update({"class": "spec_augment", "from": source})

    converter = Converter()
    whole = {key: converter.plain(variables[key]) for key in KEPT_VARIABLES if variables.get(key) is not None}
    code = {}
    for name, layer in by_name.items():
        spell_out_defaults(layer, variables)
        converter.refused.clear()
        layer.update(converter.plain(layer))
        if "self." in str(layer.get("eval")):
            converter.refused.append("a call of Python code")
        if converter.refused:
            code[name] = converter.refused[0]
            layer["class"] = "(Python code)"  # which is an error only if an output needs the layer
    return whole | {"network": converter.plain(layers)}, code
