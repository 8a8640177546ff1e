"""python3 -m trainer.sft"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

from trainer import command, hosts
from trainer.checkpoints import adapters
from trainer.checkpoints.folders import Checkpoint
from trainer.config.sft import Config, LoraKeys
from trainer.data import examples
from trainer.model.adapter import Adapter


def main(config: Config) -> None:
    start = adapters.find(config, config.lora.lora_restore_path)
    adapter = _adapter(config.lora, start) if config.lora.enable_lora else None
    examples.require_room(config.max_target_length, start.model)
    training = examples.training_split(config, start.model)
    held_out = examples.held_out_split(config, start.model, config.train_data_columns) if config.has_held_out else None
    hosts.start(config)
    from trainer.methods import supervised

    supervised.train(config, start, adapter, training, held_out)


def _adapter(lora: LoraKeys, start: Checkpoint) -> Adapter | None:
    if lora.lora_restore_path:
        return start.adapter
    adapters.require_whole(start)
    alpha, modules = lora.lora_alpha or 2.0 * lora.lora_rank, tuple(lora.lora_module_path.split(","))
    return Adapter(lora.lora_rank, alpha, modules, str(start.path), start.identity)


if __name__ == "__main__":
    command.run("sft", Config, main)
