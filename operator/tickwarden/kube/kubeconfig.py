"""Finds the API server and the credentials as kubectl does: in kubeconfig files, or in the pod."""

import base64
import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import yaml

from tickwarden.api.objects import Object
from tickwarden.kube import credentials
from tickwarden.kube.access import Access, Login
from tickwarden.kube.credentials import Credential, PluginError
from tickwarden.kube.errors import StartupError
from tickwarden.kube.impersonation import ActAs, impersonation_headers
from tickwarden.kube.tls import ClientTls
from tickwarden.network.proxy import proxy_for, with_scheme

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


def load_access(
    kubeconfig: str | None,
    context: str | None,
    act_as: ActAs | None = None,
    *,
    pod_only: bool = False,
) -> Access:
    """Raises StartupError.

    With `pod_only`, a kubeconfig is read only if `kubeconfig` or `context` is given. The controller
    sets it, so that it never starts to manage someone's current context by accident.
    """
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    in_pod = _is_file(SERVICE_ACCOUNT / "namespace")
    if not (kubeconfig or context) and (pod_only or (in_pod and not _existing_files(paths))):
        return replace(_from_pod(), impersonation=impersonation_headers({}, act_as))
    with _explaining_errors(paths):
        return _from_files(paths, context, act_as)


def _from_pod() -> Access:
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        tls = ClientTls((SERVICE_ACCOUNT / "ca.crt").read_bytes)
        return Access(
            server=server,
            tls=tls,
            proxy=_proxy(server, None),
            login=Login(lambda: credentials.from_token_file(SERVICE_ACCOUNT / "token"), tls),
            context="in-cluster",
            namespace=(SERVICE_ACCOUNT / "namespace").read_text().strip(),
            in_cluster=True,
        )
    except (KeyError, OSError, ValueError) as error:
        cause = f"{error.args[0]} is not set" if isinstance(error, KeyError) else error
        raise StartupError(
            f"no in-cluster credentials ({cause}); outside a pod, pass --kubeconfig or --context"
        ) from None


class _Entry(NamedTuple):
    """A named cluster, user or context."""

    fields: Object
    directory: Path  # of its file; relative paths start there

    def path(self, name: str) -> Path | None:
        return self.directory / self.fields[name] if self.fields.get(name) else None

    def data(self, name: str) -> bytes:
        return base64.b64decode(self.fields.get(f"{name}-data") or "")

    def content(self, name: str) -> bytes:
        path = self.path(name)
        return self.data(name) or (path.read_bytes() if path else b"")


@dataclass
class _Merged:
    current_context: str
    entries: dict[str, dict[str, _Entry]]  # by section, then by name


def _merge(paths: str) -> _Merged:
    """As in kubectl, the first file that sets a value or defines a name wins."""
    if not (files := _existing_files(paths)):
        raise StartupError(
            f"there is no kubeconfig at {paths}; set KUBECONFIG or pass --kubeconfig"
        )
    documents = {file: yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files}
    if not any(documents.values()):
        raise ValueError("it is empty")
    merged = _Merged("", {"cluster": {}, "user": {}, "context": {}})
    for file, document in documents.items():
        if not document:
            continue
        merged.current_context = merged.current_context or str(
            document.get("current-context") or ""
        )
        for section, named in merged.entries.items():
            for each in document.get(f"{section}s") or []:
                named.setdefault(str(each["name"]), _Entry(each.get(section) or {}, file.parent))
    return merged


def _existing_files(paths: str) -> list[Path]:
    expanded = map(os.path.expanduser, paths.split(os.pathsep))
    return [Path(path).absolute() for path in expanded if _is_file(path)]


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises in a directory we may not read


def _from_files(paths: str, name: str | None, act_as: ActAs | None) -> Access:
    merged = _merge(paths)
    contexts, name = merged.entries["context"], name or merged.current_context
    if name not in contexts:
        cause = f"has no context {name!r}" if name else "names no current context"
        how = "name" if name else "pass --context with"
        choice = f"{how} one of these: {', '.join(contexts)}" if contexts else "add one"
        raise StartupError(f"the kubeconfig {paths} {cause}; {choice}")
    context = contexts[name].fields
    if not (cluster := merged.entries["cluster"].get(str(context["cluster"]))):
        raise ValueError(f"it has no cluster {context['cluster']!r}, which context {name!r} names")
    if not (server := cluster.fields.get("server")):
        raise StartupError(f"context {name!r} of the kubeconfig {paths} names no server")

    def authority() -> bytes | None:
        with _explaining_errors(paths):
            current = _merge(paths).entries["cluster"].get(str(context["cluster"]), cluster)
            pem = current.content("certificate-authority")
        return pem if pem or current.path("certificate-authority") else None

    tls = ClientTls(authority, insecure=cluster.fields.get("insecure-skip-tls-verify") is True)
    user_name = str(context.get("user"))
    no_user = _Entry({}, Path())
    first_read = merged.entries["user"].get(user_name, no_user)

    def fetch() -> Credential:
        with _explaining_errors(paths):
            # Read again, to find a token that was replaced in the file. An auth provider keeps
            # its newest tokens in memory.
            user = first_read
            if not user.fields.get("auth-provider"):
                user = _merge(paths).entries["user"].get(user_name, no_user)
            try:
                return _credential_of(user, cluster)
            except PluginError as error:
                raise StartupError(
                    f"the credential plugin of context {name!r} failed: {error}"
                ) from None

    return Access(
        server=server.rstrip("/"),
        tls=tls,
        tls_server_name=cluster.fields.get("tls-server-name"),
        proxy=_proxy(server, cluster.fields.get("proxy-url")),
        impersonation=impersonation_headers(first_read.fields, act_as),
        login=Login(fetch, tls),
        context=name,
        namespace=str(context.get("namespace") or "default"),
    )


def _proxy(server: str, configured: str | None) -> str | None:
    proxy = with_scheme(configured) if configured else proxy_for(server, os.environ)
    if proxy and (scheme := proxy.partition("://")[0]).lower() not in ("http", "https"):
        raise StartupError(
            f"the proxy for {server} uses {scheme}, which is not supported; use an HTTP proxy"
        )
    return proxy


def _credential_of(user: _Entry, cluster: _Entry) -> Credential:
    fields, found = user.fields, Credential()
    if provider := fields.get("auth-provider"):
        found = credentials.from_auth_provider(provider)
    elif token := fields.get("token"):
        found = Credential(credentials.bearer(str(token)))
    elif path := user.path("tokenFile"):
        found = credentials.from_token_file(path)
    elif plugin := fields.get("exec"):
        found = credentials.from_exec_plugin(plugin, _cluster_info(cluster), user.directory)
    elif fields.get("username"):
        pair = f"{fields['username']}:{fields['password']}"
        found = Credential(f"Basic {base64.b64encode(pair.encode()).decode()}")
    if not found.certificate and (certificate := user.content("client-certificate")):
        return replace(found, certificate=certificate + b"\n" + user.content("client-key"))
    return found


def _cluster_info(cluster: _Entry) -> Object:
    info = dict(cluster.fields)
    if info.pop("certificate-authority", None):
        pem = cluster.content("certificate-authority")
        info["certificate-authority-data"] = base64.b64encode(pem).decode()
    for extension in info.pop("extensions", None) or []:
        if extension["name"] == _EXEC_EXTENSION:
            info["config"] = extension["extension"]
    return info


@contextlib.contextmanager
def _explaining_errors(paths: str) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError:  # Its message quotes the file, which contains secrets.
        cause = "it is not valid YAML"
    except KeyError as error:
        cause = f"an entry lacks the field {error}"
    except (TypeError, AttributeError):
        cause = "a field has the wrong type; `kubectl config view` says which"
    except (OSError, ValueError) as error:
        cause = str(error)
    else:
        return
    raise StartupError(f"cannot use the kubeconfig {paths}: {cause}") from None
