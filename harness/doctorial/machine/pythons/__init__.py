"""Pythons that hold only what was installed in them, and the installers that fill them."""

from doctorial.machine.pythons.declared import provide
from doctorial.machine.pythons.environments import make_environment, site_packages
from doctorial.machine.pythons.installers import add_installers, installer_folders, installer_variables
from doctorial.machine.pythons.installs import InstallError, Installs, read_installs
from doctorial.machine.pythons.interpreters import OWN, Interpreter, find_python
from doctorial.machine.pythons.layers import finish_layer
from doctorial.machine.pythons.ours import fingerprint, harness_sites

__all__ = [
    "OWN",
    "InstallError",
    "Installs",
    "Interpreter",
    "add_installers",
    "find_python",
    "fingerprint",
    "finish_layer",
    "harness_sites",
    "installer_folders",
    "installer_variables",
    "make_environment",
    "provide",
    "read_installs",
    "site_packages",
]
