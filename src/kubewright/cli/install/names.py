"""The operators' names, and where they are installed. Light enough for any command to import."""

from kubewright.model.errors import KubewrightError, did_you_mean

NAMESPACE = "cyphernetes-system"
_OPERATORS = ("dynamic", "eevee", "kanidm")


def operator_names(text: str) -> list[str]:
    names = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    for name in names or [""]:
        if name not in _OPERATORS:
            hint = did_you_mean(name, _OPERATORS)
            raise KubewrightError(
                f"--operators takes dynamic, eevee and kanidm, not {name!r}{hint}"
            )
    return names


def finalizer_suffix(operator: str) -> str:
    """The end of the name of the finalizer on that operator's RBAC, for whoever finds it stuck."""
    flag = "" if operator == "dynamic" else f"--operators-{operator}"
    return f"if-stuck-run-kubewright-operator-remove{flag}"
