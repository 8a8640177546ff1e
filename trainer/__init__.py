"""A small JAX trainer for Llama-family decoders."""

import sys

if sys.argv[:1] == ["-m"]:  # as while `python3 -m trainer.COMMAND` starts; a program that imports us is left alone
    from trainer.startup import prepare

    prepare()
