"""The two ways in which the emulator says no."""


class Failure(Exception):
    """What the real tool or service would refuse too."""

    def __init__(self, message: str, fix: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.message, self.fix, self.status = message, fix, status


class NotModelled(Exception):
    """What may well work for a reader, but cannot be shown to here."""

    def __init__(self, subject: str, fix: str = "") -> None:
        super().__init__(f"{subject} is not modelled by the emulated cluster")
        self.fix = fix


class Gap(NotModelled):
    """The same, in its own words: a limit of this machine, such as a network that is out of reach."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message, fix)
        self.args = (message,)
