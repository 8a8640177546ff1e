"""python3 -m trainer.pretrain"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

from trainer import command, hosts
from trainer.checkpoints.folders import Model, named_tokenizer
from trainer.config.pretrain import Config
from trainer.data.corpus import file_corpus, generated_corpus
from trainer.model.architecture import Architecture
from trainer.model.tokenizer import byte_tokenizer


def main(config: Config) -> None:
    tokenizer = named_tokenizer(config.tokenizer_path, config) if config.tokenizer_path else byte_tokenizer()
    architecture = Architecture(
        vocab_size=tokenizer.size,
        hidden_size=config.base_emb_dim,
        intermediate_size=config.base_mlp_dim,
        num_hidden_layers=config.base_num_decoder_layers,
        num_attention_heads=config.base_num_query_heads,
        num_key_value_heads=config.base_num_kv_heads,
        head_dim=config.head_dim,
        max_position_embeddings=config.max_position_embeddings,
        tie_word_embeddings=config.logits_via_embedding,
        eos_token_ids=tokenizer.eos_token_ids,
    )
    shared = tokenizer, config.max_target_length, config.data_shuffle_seed
    corpus = file_corpus(config.hf_train_files, *shared) if config.hf_train_files else generated_corpus(*shared)
    hosts.start(config)
    from trainer.methods import pretraining

    pretraining.train(config, Model(architecture, tokenizer), corpus)


if __name__ == "__main__":
    command.run("pretrain", Config, main)
