"""Ray 2.61's command line."""

from doctorial.tools.grammar import Check, Command, choice, flags, integer, named
from doctorial.tools.tool import Remote, Tool

INTEGERS = """--port --num-cpus --num-gpus --min-workers --max-workers --dashboard-port --object-store-memory --lines
    --remote-port --port-forward --grace-period"""


def number(value: str) -> str | None:
    try:
        float(value)
    except ValueError:
        return f"{value!r} is not a valid float"
    return None


def any_case(words: str) -> Check:
    return lambda value: choice(words)(value.lower())


CHECKS: dict[str, Check] = dict.fromkeys(INTEGERS.split(), integer) | {
    "--run-env": choice("auto host docker"),
    "--log-style": any_case("auto record pretty"),
    "--log-color": any_case("auto false true"),
    "--entrypoint-num-cpus": number,
    "--entrypoint-num-gpus": number,
}

LOGGING = "--log-style= --log-color= --verbose|-v"
NAME = "--cluster-name|-n="
SESSION = f"{NAME} --start --screen --tmux --no-config-cache --port-forward|-p= {LOGGING}"
START = """--node-ip-address= --address= --port= --node-name= --redis-username= --redis-password= --redis-shard-ports=
    --object-manager-port= --node-manager-port= --min-worker-port= --max-worker-port= --worker-port-list=
    --ray-client-server-port= --memory= --object-store-memory= --num-cpus= --num-gpus= --resources= --head
    --include-dashboard= --dashboard-host= --dashboard-port= --dashboard-agent-listen-port= --dashboard-agent-grpc-port=
    --runtime-env-agent-port= --block --plasma-directory= --object-spilling-directory= --autoscaling-config=
    --no-redirect-output --temp-dir= --system-config= --enable-object-reconstruction --metrics-export-port= --no-monitor
    --tracing-startup-hook= --ray-debugger-external --disable-usage-stats --labels= --labels-file=
    --include-log-monitor= --enable-resource-isolation --system-reserved-cpu= --system-reserved-memory= --cgroup-path=
    --proxy-server-url="""
UP = """--min-workers= --max-workers= --no-restart --restart-only --yes|-y --no-config-cache --redirect-command-output
    --use-login-shells --use-normal-shells --disable-usage-stats"""
DUMP = """--host|-h= --ssh-user|-U= --ssh-key|-K= --docker|-d= --local|-L --output|-o= --[no-]logs --[no-]debug-state
    --[no-]pip --[no-]processes --[no-]processes-verbose --tempfile|-T="""
CLIENT = f"--address= --verify= --headers= {LOGGING}"
SUBMIT = """--job-id= --submission-id= --runtime-env= --runtime-env-json= --working-dir= --metadata-json= --no-wait
    --entrypoint-num-cpus= --entrypoint-num-gpus= --entrypoint-memory= --entrypoint-resources=
    --entrypoint-label-selector="""
CONFIG = "CLUSTER_CONFIG_FILE"


def command(words: str, arguments: str = "") -> Command:
    return Command(flags(words, CHECKS), arguments=arguments, complete=True)


JOB = {
    "submit": command(f"{SUBMIT} {CLIENT}", "ENTRYPOINT..."),
    "status": command(CLIENT, "JOB_ID"),
    "stop": command(f"--no-wait {CLIENT}", "JOB_ID"),
    "delete": command(CLIENT, "JOB_ID"),
    "logs": command(f"--follow|-f {CLIENT}", "JOB_ID"),
    "list": command(CLIENT),
}
TOP = {
    "start": command(f"{START} {LOGGING}"),
    "stop": command(f"--force|-f --grace-period|-g= {LOGGING}"),
    "status": command("--address= --verbose|-v"),
    "up": command(f"{UP} {NAME} {LOGGING}", CONFIG),
    "down": command(f"--yes|-y --workers-only --keep-min-workers {NAME} {LOGGING}", CONFIG),
    "attach": command(f"{SESSION} --new|-N --node-ip=", CONFIG),
    "exec": command(f"{SESSION} --run-env= --stop --disable-usage-stats", f"{CONFIG} CMD"),
    # Not complete: it hands the flags that it does not know to the script.
    "submit": Command(
        flags(f"{SESSION} --stop --args= --disable-usage-stats --extra-screen-args=", CHECKS),
        arguments=f"{CONFIG} SCRIPT [SCRIPT_ARGS...]",
    ),
    "dashboard": command(f"{NAME} --port|-p= --remote-port= --no-config-cache", CONFIG),
    "monitor": command(f"--lines= {NAME} {LOGGING}", CONFIG),
    "rsync-up": command(f"--all-nodes|-A {NAME} {LOGGING}", f"{CONFIG} [SOURCE] [TARGET]"),
    "rsync-down": command(f"{NAME} {LOGGING}", f"{CONFIG} [SOURCE] [TARGET]"),
    "get-head-ip": command(NAME, CONFIG),
    "get-worker-ips": command(NAME, CONFIG),
    "kill-random-node": command(f"--yes|-y --hard {NAME}", CONFIG),
    "cluster-dump": command(DUMP, f"[{CONFIG}]"),
    "job": Command(commands=JOB, complete=True),
    **named(
        """debug kill-actor disable-usage-stats enable-usage-stats stack microbenchmark timeline memory local-dump
        global-gc drain-node kuberay-autoscaler health-check cpp sanity-check get-auth-token metrics check-open-ports
        symmetric-run list get summary logs serve"""
    ),
    # Projects pin Ray, and earlier releases have these spellings too.
    **named("rsync_up rsync_down get_head_ip create-or-update teardown install-nightly"),
}

TOOL = Tool(
    "ray",
    "click",
    Command(flags("--logging-level= --logging-format= --version"), TOP, complete=True),
    usage_status=2,
    everywhere=flags("--help"),
    machines=r"up\b",
    remote=Remote(quotes_script=True, ends_with_command=True, opens_shell=r"^attach( |$)"),
)
