"""`kubewright demo`."""


def demo() -> None:
    """Start a local control plane, show rules acting on it, and clean up."""
    import asyncio

    from kubewright.cli.tour import tour
    from kubewright.sandbox.control_plane import Sandbox

    print("Starting a real Kubernetes control plane on this machine...", flush=True)
    with Sandbox() as sandbox:
        asyncio.run(tour(sandbox))
    print("\nThe control plane is gone again. To keep one: kubewright sandbox up")
