"""What the environment sets for the whole operator."""

import os
from dataclasses import dataclass, field
from typing import Self

import kubewright as kw

_FLAGS = {"true": True, "1": True, "false": False, "0": False, "": False}
_LOG_LEVELS = {"error": "error", "warn": "warning", "warning": "warning", "info": "info"}
_LOG_LEVELS |= dict.fromkeys(("http", "verbose", "debug", "silly"), "debug")


@dataclass(frozen=True, kw_only=True)
class EeveeSettings:
    namespace: str = "eevee-bot"
    """The operator's own."""
    watch_other_namespaces: bool = False
    image: str = ""
    """The operator's own, which recovers volumes, and restores for a bootstrap that names none."""
    restore_seconds: int = 600
    api_host: str = ""
    """The interface that the HTTP API listens on; empty for all."""
    api_port: int = 9000
    api_token: str = field(default="", repr=False)
    api_service: str = "eevee-eevee-operator-service"
    """The Service in `namespace` whose port 9000 leads to the HTTP API."""
    log_level: str = "debug"
    json_logs: bool = False

    @classmethod
    def from_environment(cls) -> Self:
        """Raises a KubewrightError that names the variable at fault."""
        if _flag("KUBE_IN_CLUSTER_CONFIG") and not _text("KUBERNETES_SERVICE_HOST"):
            raise kw.KubewrightError("KUBE_IN_CLUSTER_CONFIG is set, but this is not a pod")
        level = _text("LOG_LEVEL").lower() or cls.log_level
        if level not in _LOG_LEVELS:
            raise kw.KubewrightError(f"LOG_LEVEL is one of {', '.join(_LOG_LEVELS)}, not {level}")
        return cls(
            namespace=_text("NAMESPACE") or cls.namespace,
            watch_other_namespaces=_flag("WATCH_OTHER_NAMESPACES"),
            image=_text("KUBEWRIGHT_IMAGE"),
            restore_seconds=_number("EEVEE_RESTORE_SECONDS", cls.restore_seconds, 604800),
            api_host=_text("HTTP_API_HOST"),
            api_port=_number("HTTP_API_PORT", cls.api_port, 65535),
            api_token=_text("EEVEE_OPERATOR_API_TOKEN"),
            api_service=_text("EEVEE_OPERATOR_SERVICE") or cls.api_service,
            log_level=_LOG_LEVELS[level],
            json_logs=_text("NODE_ENV").lower() == "production",
        )

    @property
    def watched(self) -> str:
        """A namespace, or empty for all."""
        return "" if self.watch_other_namespaces else self.namespace

    @property
    def api_url(self) -> str:
        return f"http://{self.api_service}.{self.namespace}.svc.cluster.local.:9000"


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _flag(name: str) -> bool:
    text = _text(name).lower()
    if text not in _FLAGS:
        raise kw.KubewrightError(f"{name} is true or false, not {text}")
    return _FLAGS[text]


def _number(name: str, default: int, most: int) -> int:
    text = _text(name) or str(default)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
        raise kw.KubewrightError(f"{name} is a whole number from 1 to {most}, not {text}")
    return int(text)
