"""An app's Deployment, and a job that borrows its pod."""

from tests.support.jobs import IMAGE, POD_NAME, build_job
from tests.support.kube import manifest
from tests.support.record import SHELL_FUNCTIONS
from tests.support.tools import unique_name
from tests.support.wait import wait_for

SECRET = "hunter2-in-plain-text"
BROKEN = "broken"
RECORDS_RELEASE = 'record start "$RELEASE"'


def app_template(name="web", release="1", container=None, **pod):
    env = [{"name": "RELEASE", "value": release}, {"name": "PASSWORD", "value": SECRET}]
    app = {"name": "app", "image": IMAGE, "command": ["sleep"], "args": ["3600"], "env": env}
    spec = {"containers": [app | (container or {})], "terminationGracePeriodSeconds": 0} | pod
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def app_deployment(template, namespace=None, **spec):
    labels = template["metadata"]["labels"]
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return manifest("Deployment", labels["app"], namespace, spec=spec)


def borrower(wanted=None, *, template=None, **spec):
    """`wanted` adds or replaces fields of `templateFrom`; None removes one."""
    wanted = {"deployment": "web", "command": ["report"]} | (wanted or {})
    wanted = {name: value for name, value in wanted.items() if value is not None}
    return build_job(template=template, templateFrom=wanted, **spec)


def changing(**container):
    """A `template` that changes the borrowed container."""
    return {"spec": {"containers": [{"name": "app"} | container]}}


def variables_in(template):
    [app] = [each for each in template["spec"]["containers"] if each["name"] == "app"]
    return {each["name"]: each.get("value") for each in app["env"]}


class App:
    """A Deployment whose pods are never ready while RELEASE is `broken`."""

    def __init__(self, jobs):
        self.kube, self.namespace, self.name = jobs.kube, jobs.namespace, unique_name("web")
        self._jobs = jobs

    def create(self, release, **spec):
        probe = {
            "exec": {"command": ["sh", "-c", f'[ "$RELEASE" != {BROKEN} ]']},
            "periodSeconds": 1,
        }
        template = app_template(self.name, release, {"readinessProbe": probe})
        self.kube.create(app_deployment(template, self.namespace, **spec))

    def kubectl(self, command, *args):
        target = ["--namespace", self.namespace, f"deployment/{self.name}"]
        return self.kube.kubectl(*command.split(), *target, *args)

    def set_release(self, release):
        deployment = self.kube.get("Deployment", self.namespace, self.name)
        [app] = deployment["spec"]["template"]["spec"]["containers"]
        app["env"][0]["value"] = release
        patch = {"spec": {"template": {"spec": {"containers": [app]}}}}
        self.kube.patch("Deployment", self.namespace, self.name, patch)

    def deploy(self, release):
        self.set_release(release)
        wait_for("its ReplicaSet", lambda: release in self._releases_with_pods())

    def delete(self):
        self.kube.delete("Deployment", self.namespace, self.name)

    def lend(self, script=RECORDS_RELEASE, **spec):
        container = {"name": "app", "env": [POD_NAME]}
        pod = {"containers": [container]}
        record = self._jobs.records.attach(unique_name("record"), pod, container)
        wanted = {"deployment": self.name, "command": ["sh", "-c", SHELL_FUNCTIONS + script]}
        return self._jobs.submit(borrower(wanted, template={"spec": pod}, **spec), record)

    def _releases_with_pods(self):
        pods = self.kube.list("Pod", self.namespace, labelSelector=f"app={self.name}")
        return [pod["spec"]["containers"][0]["env"][0]["value"] for pod in pods]
