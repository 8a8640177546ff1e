"""Stand-ins for GitHub Actions and GitLab CI, which play a pipeline's own YAML on this machine.

Each job gets a new clone. Its scripts run as they are written, but pip installs nothing. What the service does is
modelled from its manual: conditions, caches, artifacts and outputs.
"""

import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

NO_PIP = 'python() { test "$1 $2" = "-m pip"; }; pipx() { true; }\n'
TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|!|[A-Za-z][\w.-]*\(?")


def bash(script, folder=None, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CI": "true", "NO_MKDOCS_2_WARNING": "1"} | variables
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def evaluate(expression, context):
    def as_python(found):
        token = found[0]
        if token[0].isalpha() and token[-1] != "(":
            return f"look_up({token!r})"
        return {"&&": " and ", "||": " or ", "!": " not "}.get(token, token)

    def look_up(name):
        value = context
        for part in name.split("."):
            value = value.get(part, "") if value else ""
        return value

    functions = {"look_up": look_up, "format": str.format, "fromJSON": json.loads}
    functions |= {"always": lambda: True, "cancelled": lambda: False}
    return eval(TOKEN.sub(as_python, expression).strip(), functions)


def filled(value, context):
    def text(found):
        result = evaluate(found[1], context)
        return json.dumps(result) if isinstance(result, bool) else str(result)

    return re.sub(r"\$\{\{(.*?)\}\}", text, str(value), flags=re.DOTALL)


def bare(expression):
    return expression.removeprefix("${{").removesuffix("}}")


def may_start(item, context, *, all_is_well):
    condition = bare(item.get("if", ""))
    if not all_is_well and not re.search(r"always\(|cancelled\(", condition):
        return False
    return not condition or evaluate(condition, context)


def settings(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}


@dataclass
class Pipeline:
    folder: Path
    results: dict = field(default_factory=dict)
    checks: dict = field(default_factory=dict)  # the same, by the names that branch protection sees
    said: str = ""

    def artifact(self, name):
        return self.folder / "artifacts" / name

    @property
    def pages_run(self):
        manifests = self.folder.glob("artifacts/**/manifest.json")
        return sorted(Path(json.loads(path.read_text())["path"]).stem for path in manifests)


class Service:
    def __init__(self, repository, default_branch):
        self.repository, self.default_branch = repository, default_branch
        self.home = Path(tempfile.mkdtemp())
        self.variables = {}
        self.site = self.home / "site"  # as last built

    def clone(self, target):
        self.repository.git("clone", "--quiet", ".", str(target))

    @property
    def commit(self):
        return self.repository.git("rev-parse", "HEAD").strip()

    def marks(self):
        found = {
            path.parent.name: re.search(r"dt-badge[^>]*>([^<]*)", path.read_text())
            for path in self.site.glob("*/index.html")
        }
        return {name: mark[1] for name, mark in found.items() if mark}


class GitHub(Service):
    def __init__(self, repository, default_branch):
        super().__init__(repository, default_branch)
        self.caches = []  # ref, key and folder; oldest first
        self.signed_in = []  # the event of each job that could ask for credentials

    def play(self, event, base="", lost_shard=None):
        """On the branch that is checked out. The runner of `lost_shard` vanishes."""
        workflow = yaml.safe_load((self.repository.root / ".github/workflows/doctorial.yml").read_text())
        assert event in workflow[True]  # YAML reads the key `on` so
        pipeline, branch = Pipeline(Path(tempfile.mkdtemp())), self.repository.git("branch", "--show-current").strip()
        ref = "refs/pull/1/merge" if event == "pull_request" else f"refs/heads/{branch}"
        github = {"event_name": event, "ref": ref, "ref_name": ref.split("/", 2)[2], "base_ref": base}
        github |= {"run_id": pipeline.folder.name, "run_attempt": 1}
        github["event"] = {"repository": {"default_branch": self.default_branch}}
        done = {}
        for name, job in workflow["jobs"].items():
            wanted = job.get("needs", [])
            needs = {other: done[other] for other in ([wanted] if isinstance(wanted, str) else wanted)}
            context = {"github": github, "vars": self.variables, "needs": needs}
            done[name] = {"result": "skipped"}
            if may_start(job, context, all_is_well=all(other["result"] == "success" for other in needs.values())):
                shards = evaluate(bare(job["strategy"]["matrix"]["shard"]), context) if "strategy" in job else [0]
                ends = [
                    self._job(pipeline, workflow, job, context | {"matrix": {"shard": shard}})
                    if shard != lost_shard
                    else {"result": "failure"}
                    for shard in shards
                ]
                done[name] = min(ends, key=lambda end: end["result"] == "success")
            pipeline.results[name] = pipeline.checks[filled(job.get("name", name), context)] = done[name]["result"]
        return pipeline

    def _job(self, pipeline, workflow, job, context):
        home = Path(tempfile.mkdtemp(dir=pipeline.folder))
        (temp := home / "runner temp").mkdir()
        (home / "work").mkdir()
        context |= {"runner": {"temp": str(temp)}, "steps": {}}
        if "id-token" in job.get("permissions", {}):
            self.signed_in.append(context["github"]["event_name"])
        given = {name: filled(value, context) for name, value in (workflow["env"] | job.get("env", {})).items()}
        all_is_well = True
        for number, step in enumerate(job["steps"]):
            context["env"] = given | settings(home / "env")
            outcome, output = "skipped", home / f"output-{number}"
            if may_start(step, context, all_is_well=all_is_well):
                outcome = "success"
                if "run" in step:
                    own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                    own |= {"RUNNER_TEMP": temp, "GITHUB_ENV": home / "env", "GITHUB_OUTPUT": output}
                    own |= {"GITHUB_STEP_SUMMARY": pipeline.folder / "summary.md", "GITHUB_SHA": self.commit}
                    folder = home / "work" / (workflow["defaults"]["run"] | step)["working-directory"]
                    ran = bash(NO_PIP + step["run"], folder, **context["env"] | own)
                    pipeline.said += ran.stdout
                    outcome = "failure" if ran.returncode else outcome
                else:
                    inputs = {name: filled(value, context) for name, value in step.get("with", {}).items()}
                    self._action(step["uses"].partition("@")[0], inputs, pipeline, context["github"], output)
            all_is_well &= outcome != "failure"
            context["steps"][step.get("id")] = {"outcome": outcome, "outputs": settings(output)}
        outputs = {name: filled(value, context) for name, value in job.get("outputs", {}).items()}
        return {"result": "success" if all_is_well else "failure", "outputs": outputs}

    def _action(self, name, inputs, pipeline, github, output):
        path = Path(inputs.get("path", ""))
        if name == "actions/checkout":
            self.clone(output.with_name("work"))
        elif name == "actions/cache/restore":
            scopes = (github["ref"], f"refs/heads/{self.default_branch}")
            found = [one for one in self.caches if one[0] in scopes and one[1].startswith(inputs["restore-keys"])]
            for _, key, folder in found[-1:]:
                copy(folder, path)
                output.write_text(f"cache-matched-key={key}")
        elif name == "actions/cache/save":
            self.caches.append((github["ref"], inputs["key"], shutil.copytree(path, pipeline.folder / "cache")))
        elif name == "actions/upload-artifact":
            paths = [Path(line) for line in inputs["path"].splitlines()]
            for one in paths:
                copy(one, pipeline.artifact(inputs["name"]) / one.relative_to(os.path.commonpath(paths)))
        elif name == "actions/download-artifact":
            for artifact in pipeline.folder.glob("artifacts/*"):
                if fnmatch.fnmatch(artifact.name, inputs["pattern"]):
                    copy(artifact, path)
        elif name == "actions/upload-pages-artifact":
            shutil.rmtree(self.site, ignore_errors=True)
            copy(path, self.site)
        else:
            assert name in ("actions/setup-python", "actions/cache", "actions/deploy-pages") or "google" in name


class GitLab(Service):
    def play(self, source):
        config = yaml.safe_load((self.repository.root / ".gitlab-ci.yml").read_text())
        pipeline, is_request = Pipeline(Path(tempfile.mkdtemp())), source == "merge_request_event"
        known = {"CI_PIPELINE_SOURCE": source, "CI_DEFAULT_BRANCH": self.default_branch, "CI_COMMIT_SHA": self.commit}
        if is_request:
            known["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = self.repository.git("rev-parse", self.default_branch).strip()
        else:
            known["CI_COMMIT_BRANCH"] = self.repository.git("branch", "--show-current").strip()
        for name, job in ((name, config[job["extends"]] | job) for name, job in config.items() if name[0] != "."):
            rules = (rule for rule in job["rules"] if evaluate(re.sub(r"\$", "", rule["if"]).replace('"', "'"), known))
            all_is_well = all(pipeline.results.get(other) == "success" for other in job["needs"])
            if (rule := next(rules, None)) and (all_is_well or rule.get("when") == "always"):
                total = job.get("parallel", 1)
                nodes = ({"CI_NODE_INDEX": str(at + 1), "CI_NODE_TOTAL": str(total)} for at in range(total))
                ends = [self._job(pipeline, name, job, known | node) for node in nodes]
                pipeline.results[name] = "success" if all(ends) else "failure"
        return pipeline

    def _job(self, pipeline, name, job, known):
        self.clone(work := Path(tempfile.mkdtemp(dir=pipeline.folder)))
        cache = self.home / job["cache"]["key"].replace("$CI_JOB_NAME_SLUG", name)
        for source in (cache, *map(pipeline.artifact, job["needs"])):
            copy(source, work)
        script = "\n".join([*job["before_script"], *job["script"]])
        ran = bash(NO_PIP + script, work, **job["variables"] | known | self.variables)
        pipeline.said += ran.stdout
        for kept, target in ((job["cache"], cache), (job["artifacts"], pipeline.artifact(name))):
            if kept.get("policy") != "pull" and (not ran.returncode or kept.get("when") == "always"):
                if target == cache:
                    shutil.rmtree(cache, ignore_errors=True)
                for path in kept["paths"]:
                    copy(work / path, target / path)
        copy(work / "public", self.site)
        return not ran.returncode
