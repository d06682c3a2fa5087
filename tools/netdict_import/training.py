"""A config's training settings as flags of `netdict train`."""

import re
from typing import Any

from network import Value, all_layers

Flags = dict[str, Any]

SAME_MEANING = {
    "num_epochs": "--epochs",
    "random_seed": "--seed",
    "gradient_clip": "--clip-value",
    "gradient_clip_global_norm": "--clip-norm",
    "accum_grad_multiple_step": "--accumulate",
}

# These change the training, and `netdict train` has nothing like them.
NOT_IMPLEMENTED = (
    "adadelta adagrad rmsprop decouple_constraints dynamic_learning_rate get_network grad_norm_to_clip_to_zero "
    "gradient_clip_avg_norm gradient_clip_global_norm_tag gradient_clip_norm gradient_nan_inf_filter gradient_noise "
    "import_model_train_epoch1 inc_seq_length maximize_grad_norm min_seq_length preload_from_files pretrain "
    "reset_updater_vars_mod_step seq_drop chunking_variance context_window"
)


def shown(value: object) -> str:
    return getattr(value, "__name__", None) or repr(value)


def optimizer_flags(variables: dict[str, Any]) -> Flags:
    given = variables.get("optimizer") or next((name for name in ("adam", "nadam") if variables.get(name)), "sgd")
    options = dict(given) if isinstance(given, dict) else {"class": given}
    name = str(options.pop("class", "sgd")).lower().removesuffix("optimizer")
    if name in ("adam", "nadam"):
        flags = {"--optimizer": name, "--epsilon": options.pop("epsilon", variables.get("optimizer_epsilon", 1e-16))}
        flags |= {f"--{key}": options.pop(key) for key in ("beta1", "beta2") if key in options}
    elif name in ("sgd", "momentum", "gradientdescent"):
        flags = {"--optimizer": "sgd", "--momentum": options.pop("momentum", variables.get("momentum", 0))}
    else:
        return {"optimizer": shown(given)}
    return flags | {f"optimizer's {key}": shown(value) for key, value in options.items()}


def chunk_flags(chunking: Value) -> Flags:
    if isinstance(chunking, str):
        chunking = [int(part) for part in chunking.split(":")]
    size, step = (*chunking, 0)[:2] if isinstance(chunking, list | tuple) else (chunking, 0)
    if not isinstance(size or 0, int) or not isinstance(step or 0, int):
        return {"chunking": shown(chunking)}
    return {"--chunk": size, "--chunk-step": step or 0} if size else {}


def batch_flags(variables: dict[str, Any], keys: list[str]) -> Flags:
    data = variables["train"] if isinstance(variables.get("train"), dict) else {}
    frames = variables.get("batch_size", 1)
    sequences = variables.get("max_seqs", -1)
    flags: Flags = {"--batch": sequences if 0 < sequences < 65536 else 65536}
    if isinstance(frames, dict):
        flags |= {f"batch_size of {key}": shown(size) for key, size in frames.items() if key != "data"}
        frames = frames.get("data", 0)
    flags["--batch-frames"] = min(int(frames), 10**9)
    flags |= chunk_flags(data.get("chunking", variables.get("chunking")))
    if "--chunk" in flags:
        flags["--least-chunk"] = data.get("min_chunk_size", variables.get("min_chunk_size", 0))
    if data.get("partition_epoch"):
        flags["--partition"] = data["partition_epoch"]

    limits = variables.get("max_seq_length") or 0
    if not isinstance(limits, dict):  # a negative one is for the target
        limits = dict.fromkeys(keys, limits) if limits >= 0 else {variables.get("target", "classes"): -limits}
    if entries := [f"{key}={int(limit)}" for key, limit in limits.items() if 0 < limit < 2**31]:
        flags["--max-length"] = ",".join(entries)
    return flags


def monitor_of(variables: dict[str, Any], layers: dict[str, Any]) -> Flags:
    scored = sorted(name for name, layer in all_layers(layers) if layer.get("loss"))
    main = next((name for name in scored if name.split("/")[0] == "output"), scored[0] if scored else "")
    measure = variables.get("learning_rate_control_error_measure") or "dev_score"
    found = re.fullmatch(r"dev_(score|error)(?:_(.+))?", measure) if isinstance(measure, str) else None
    if not found or (found[2] or main) not in scored:
        return {"learning_rate_control_error_measure": shown(measure)}
    return {"--monitor": (found[2] or main) + (":error" if found[1] == "error" else "")}


def newbob_flags(variables: dict[str, Any], control: str) -> Flags:
    relative = "relative-to-old" if variables.get("newbob_relative_error_div_by_old") else "relative"
    threshold = "newbob_error_threshold" if control == "newbob_abs" else "newbob_relative_error_threshold"
    flags = {
        "--schedule": "newbob",
        "--newbob-change": "absolute" if control == "newbob_abs" else relative,
        "--newbob-threshold": variables.get(threshold, -0.01),
        "--newbob-per-rate": bool(variables.get("learning_rate_control_relative_error_relative_lr")),
        "--newbob-hold": variables.get("learning_rate_control_min_num_epochs_per_new_lr", 0),
        "--newbob-least-rate": variables.get("min_learning_rate", 0),
    }
    for key, usual in (("decay", 0.5), ("growth", 1)):
        factor = variables.get(f"learning_rate_{key}", variables.get(f"newbob_learning_rate_{key}", usual))
        flags |= {f"learning_rate_{key}": shown(factor)} if callable(factor) else {f"--newbob-{key}": factor}
    if control == "newbob_multi_epoch":
        flags["--newbob-mean-of"] = variables.get("newbob_multi_num_epochs", 5)
        flags["--newbob-interval"] = variables.get("newbob_multi_update_interval", flags["--newbob-mean-of"])
        if "newbob_relative_error_grow_threshold" in variables:
            flags["--newbob-growth-threshold"] = variables["newbob_relative_error_grow_threshold"]
    return flags


def rate_flags(variables: dict[str, Any], layers: dict[str, Any]) -> Flags:
    control = variables.get("learning_rate_control", "constant")
    flags: Flags = {"--learning-rate": float(variables.get("learning_rate", 1)), "--schedule": "constant"}
    if control != "constant":
        flags |= newbob_flags(variables, control) | monitor_of(variables, layers)
    given = variables.get("learning_rates")
    if isinstance(given, str):
        return flags | {"learning_rates": given}
    by_epoch = given if isinstance(given, dict) else dict(enumerate(() if given is None else given, 1))
    if control != "constant" and len(by_epoch) < max(by_epoch, default=0):
        return flags | {"learning_rates": shown(given)}
    rates: list[float] = [flags["--learning-rate"]]
    for epoch in range(1, max(by_epoch, default=0) + 1):
        rates.append(float(by_epoch[epoch]) if epoch in by_epoch else rates[-1])
    return flags | ({"--first-rates": ",".join(map(repr, rates[1:]))} if by_epoch else {})


def training_flags(variables: dict[str, Any], net_dict: dict[str, Any]) -> Flags:
    """An entry that is no flag names a setting that could not be carried over, and `netdict train` refuses it."""
    flags = {flag: variables[key] for key, flag in SAME_MEANING.items() if variables.get(key)}
    flags |= optimizer_flags(variables)
    flags |= batch_flags(variables, list(net_dict["extern_data"]))
    flags |= rate_flags(variables, net_dict["network"])
    return flags | {key: shown(variables[key]) for key in NOT_IMPLEMENTED.split() if variables.get(key)}
