"""`kubewright crds`."""

from kubewright.cli.options import Options, with_options


@with_options
def crds(options: Options) -> None:
    """Print every CRD and admission policy, for `kubectl apply --server-side -f -`."""
    from kubewright.cli.yaml_text import to_yaml
    from kubewright.operators.dynamic.installation import manifests

    print("---\n".join(map(to_yaml, manifests())), end="")
