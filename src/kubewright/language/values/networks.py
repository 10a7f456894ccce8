"""Ranges of IP addresses, as `cidr()` gives them."""

from typing import Any, Self

from kubewright.language.values.basic import TypedValue
from kubewright.model.objects import Obj


class AddressRange(TypedValue, described="a CIDR"):
    """An IPv4 or IPv6 network. A single address is a network of one."""

    __slots__ = ("_network",)

    def __init__(self, network: Any) -> None:
        self._network = network

    @classmethod
    def parse(cls, text: str) -> Self | None:
        from ipaddress import ip_network

        try:
            return cls(ip_network(text.strip(), strict=False)) if len(text) < 100 else None
        except ValueError:
            return None

    @property
    def order(self) -> tuple[Any, ...]:
        return self._network.version, int(self._network.network_address), self._network.prefixlen

    def members(self) -> Obj:
        network = self._network
        return {"address": str(network.network_address), "prefixLength": network.prefixlen}

    def holds(self, value: Any) -> bool | None:
        """Whether all of an address or a range lies in it. Unknown for any other value."""
        other = self.parse(value) if type(value) is str else value
        if not isinstance(other, AddressRange):
            return None
        theirs, ours = other._network, self._network
        return bool(theirs.version == ours.version and theirs.subnet_of(ours))

    def __str__(self) -> str:
        return str(self._network)
