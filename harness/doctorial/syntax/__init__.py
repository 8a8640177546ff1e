"""Parses bash into a tree with exact offsets. Runs nothing.

The shell inserts its checks at these offsets, so a wrong parse would change what a page does. That rules out
tree-sitter-bash, which misreads ordinary commands without reporting an error: docs/architecture.md has the cases.
"""

from doctorial.syntax.commands import parse, parse_until_error
from doctorial.syntax.tree import BashSyntaxError, Node

__all__ = ["BashSyntaxError", "Node", "parse", "parse_until_error"]
