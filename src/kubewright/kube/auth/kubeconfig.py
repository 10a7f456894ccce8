"""The kubeconfig file format, and kubectl's rules for merging files."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from kubewright.model.errors import KubewrightError
from kubewright.model.values.patches import without_nulls


class _Section(Struct, rename="kebab"):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # most sections can hold a credential


class Extension(_Section):
    name: str = ""
    extension: Any = None


class ClusterSettings(_Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class ExecEnvVar(_Section):
    name: str
    value: str = ""


class Exec(_Section, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[ExecEnvVar] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_Section):
    name: str
    config: dict[str, str] = {}


class User(_Section):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    origin: tuple[str, str] = ("", "")
    """The file and the name that it was read under, so that new tokens can be saved there."""


class ContextSettings(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(_Section):
    name: str = ""
    cluster: ClusterSettings = msgspec.field(default_factory=ClusterSettings)
    user: User = msgspec.field(default_factory=User)
    context: ContextSettings = msgspec.field(default_factory=ContextSettings)


class _KubeconfigFile(_Section):
    current_context: str = ""
    clusters: list[_NamedEntry] = []
    users: list[_NamedEntry] = []
    contexts: list[_NamedEntry] = []


@dataclass(slots=True)
class Kubeconfig:
    current_context: str = ""
    clusters: dict[str, ClusterSettings] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    contexts: dict[str, ContextSettings] = field(default_factory=dict)


def read_kubeconfigs(paths: Iterable[Path]) -> Kubeconfig:
    """The first file to define a name wins, whole. Paths are relative to their own file."""
    merged = Kubeconfig()
    for path in paths:
        file = _parse(path)
        folder = path.absolute().parent
        merged.current_context = merged.current_context or file.current_context
        for entry in file.clusters:
            _anchor(entry.cluster, folder, "certificate_authority")
            merged.clusters.setdefault(entry.name, entry.cluster)
        for entry in file.users:
            user = entry.user
            user.origin = (str(path.absolute()), entry.name)
            _anchor(user, folder, "client_certificate", "client_key", "token_file")
            if user.exec and os.sep in user.exec.command:  # a bare name is found on $PATH
                _anchor(user.exec, folder, "command")
            merged.users.setdefault(entry.name, user)
        for entry in file.contexts:
            merged.contexts.setdefault(entry.name, entry.context)
    return merged


def read_document(path: Path) -> Any:
    """The file's first YAML document that is not empty."""
    try:
        content = path.read_bytes()
        if b"*" in content:
            _check_aliases(content, path)
        documents = yaml.load_all(content, yaml.CSafeLoader)
        return next(filter(None, documents), {})
    except OSError as error:
        raise KubewrightError(f"cannot read kubeconfig {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own message can quote the line, and so a credential.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise KubewrightError(f"kubeconfig {path} is not valid YAML{place}") from None


def _check_aliases(content: bytes, path: Path) -> None:
    """PyYAML expands them without limit. Few kubeconfigs have any, so only those pay for this."""
    from kubewright.kube.manifests.documents import located_documents

    located_documents(content.decode(json.detect_encoding(content)), str(path))


def _parse(path: Path) -> _KubeconfigFile:
    try:
        # kubectl writes null for whatever is unset.
        file = msgspec.convert(without_nulls(read_document(path)), _KubeconfigFile)
    except (msgspec.ValidationError, RecursionError) as error:
        raise KubewrightError(f"kubeconfig {path} is not valid: {error}") from None
    for entries in (file.clusters, file.users, file.contexts):
        names = [entry.name for entry in entries]
        if len(set(names)) < len(names):
            twice = max(names, key=names.count)
            raise KubewrightError(f"kubeconfig {path} defines {twice} twice")
    return file


def _anchor(section: _Section, folder: Path, *names: str) -> None:
    for name in names:
        if path := getattr(section, name):
            setattr(section, name, str(folder / path))
