"""Points Ray's cluster launcher at the emulator. Its `gcp` provider is the real one; ssh, rsync and Docker are not.

`ray/ssh.py` is the other end of `remote`.
"""

from __future__ import annotations

import json
from types import SimpleNamespace
from typing import Any

import _google_cloud
import _ray_jobs
import _ray_machine


def patch_providers(module: Any) -> None:
    """Any other provider would reach a real cloud, real machines or Docker."""

    def refusal(name: str) -> Any:
        return lambda *_, **__: _ray_machine.refuse(f"Ray's {name} provider")

    for name in module._NODE_PROVIDERS.keys() - {"gcp", "readonly"}:
        module._NODE_PROVIDERS[name] = refusal(name)


def patch_gcp(module: Any) -> None:
    from google.auth.credentials import AnonymousCredentials

    build, bootstrap = module.discovery.build, module.bootstrap_gcp

    class SignedIn(AnonymousCredentials):
        def before_request(self, request: object, method: str, url: str, headers: dict[str, str]) -> None:
            headers["authorization"] = "Bearer emulated"

    def build_for_emulator(name: str, version: str, **options: Any) -> object:
        path = "compute/v1/" if name == "compute" else ""  # the others have their version in each method's path
        return build(
            name,
            "v2alpha1" if name == "tpu" else version,  # the nearest whose description needs no download
            credentials=SignedIn(),
            requestBuilder=options["requestBuilder"],
            client_options={"api_endpoint": f"{_google_cloud.emulator}/{name}.googleapis.com/{path}"},
            static_discovery=True,
            cache_discovery=False,
        )

    def bootstrap_if_modelled(config: dict[str, Any]) -> object:
        if not config.get("docker", {}).get("container_name") or config["docker"].get("use_podman"):
            _ray_machine.refuse("a Ray cluster whose nodes do not run in Docker")
        for path in config.get("file_mounts", {}):
            if not path.startswith("~/"):
                _ray_machine.refuse(f"the file mount {path}, outside ~/,")
        return bootstrap(config)

    module.discovery, module.bootstrap_gcp = SimpleNamespace(build=build_for_emulator), bootstrap_if_modelled


def patch_gcp_provider(module: Any) -> None:
    """Ray caches a node's labels from before it sets them. If a node's set-up ends during a pass of the autoscaler,
    that pass takes the node for unfinished, and starts Ray on it again, under whatever job it has by then. Passes
    are five times as frequent here as on a real cluster."""
    set_node_tags = module.GCPNodeProvider.set_node_tags

    def set_and_read_back(self: Any, node_id: str, tags: dict[str, str]) -> object:
        result = set_node_tags(self, node_id, tags)
        self.non_terminated_nodes({})
        return result

    module.GCPNodeProvider.set_node_tags = set_and_read_back


def patch_commands(module: Any) -> None:
    module.POLL_INTERVAL = 0.2  # a node here is gone as soon as it is deleted
    tear_down = module.teardown_cluster

    def tear_down_when_a_reader_would(*arguments: Any, **options: Any) -> object:
        _ray_jobs.wait_as_a_reader()
        return tear_down(*arguments, **options)

    module.teardown_cluster = tear_down_when_a_reader_would


def patch_runners(module: Any) -> None:
    def remote(ssh: Any, verb: str, with_output: bool = False, exit_on_fail: bool = False, **details: Any) -> Any:
        ssh._set_ssh_ip_if_required()
        command = [_ray_machine.ask("ssh", verb), verb, ssh.ssh_ip, json.dumps(details)]
        return ssh._run_helper(command, with_output, exit_on_fail)

    def run(
        self: Any,
        cmd: str | None = None,
        timeout: int = 120,
        exit_on_fail: bool = False,
        port_forward: Any = None,
        with_output: bool = False,
        environment_variables: dict[str, object] | None = None,
        run_env: str = "auto",
        ssh_options_override_ssh_key: str = "",
        shutdown_after_run: bool = False,
        silent: bool = False,
    ) -> Any:
        """For both runners, with the arguments of Ray's own."""
        if run_env == "auto":
            run_env = "host" if not cmd or cmd.startswith("docker") else "docker"
        inside = run_env == "docker" and isinstance(self, module.DockerCommandRunner)
        if cmd and environment_variables:
            cmd = module._with_environment_variables(cmd, environment_variables)
        ports = port_forward if isinstance(port_forward, list) else list(filter(None, [port_forward]))
        ssh = getattr(self, "ssh_command_runner", self)
        return remote(ssh, "run", with_output, exit_on_fail, command=cmd, in_container=inside, ports=ports)

    def run_init(self: Any, *, as_head: bool, file_mounts: dict[str, str], sync_run_yet: bool) -> bool:
        """Whether the container had to be started, or still has to be."""
        config, role, ssh = self.docker_config, "head" if as_head else "worker", self.ssh_command_runner
        is_running = bool(remote(ssh, "find", True).strip())
        if is_running or sync_run_yet:
            options = " ".join(config.get("run_options", []) + config.get(f"{role}_run_options", []))
            image = config.get(f"{role}_image", config.get("image"))
            remote(ssh, "start", name=self.container_name, image=image, options=options)
        return not is_running

    def copier(is_upload: bool) -> Any:
        def copy(self: Any, source: str, target: str, options: dict[str, Any] | None = None) -> None:
            details: Any = {key: (options or {}).get(f"rsync_{key}") or [] for key in ("exclude", "filter")}
            remote(self.ssh_command_runner, "copy", source=source, target=target, is_upload=is_upload, **details)

        return copy

    docker = module.DockerCommandRunner
    module.SSHCommandRunner.run = docker.run = run
    docker.run_init, docker.run_rsync_up, docker.run_rsync_down = run_init, copier(True), copier(False)
