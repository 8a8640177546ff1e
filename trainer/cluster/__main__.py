"""python3 -m trainer.cluster"""

from trainer.cluster import entry


def main() -> int | None:
    from trainer.cluster import cli

    return cli.main()


if __name__ == "__main__":
    entry.run("trainer.cluster", main)
