"""Queries against a server, and results with the names that its controllers make up."""

import re

from kubewright.engine.session import Session
from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.writer import ApiWriter

_GENERATED = re.compile(r"(-[bcdfghjklmnpqrstvwxz2456789]{5,10})+$")


def live(client, **options):
    return Session(lambda: LiveReader(client), ApiWriter(client), **options)


def steady(value):
    """With `*` in place of the endings that controllers make up for names."""
    if isinstance(value, list):
        return [steady(item) for item in value]
    return _GENERATED.sub("-*", value) if isinstance(value, str) else value


def names(result, variable):
    return steady([entry["name"] for entry in result.data[variable]])
