"""`kubewright demo`."""


def demo() -> None:
    """Show rules at work on a control plane of its own."""
    import asyncio

    from kubewright.cli.commands.demo_steps import run_demo
    from kubewright.sandbox.control_plane import Sandbox

    print("Starting a real Kubernetes control plane on this machine...", flush=True)
    with Sandbox() as sandbox:
        asyncio.run(run_demo(sandbox))
    print("\nThe control plane is gone again. To keep one: kubewright sandbox up")
