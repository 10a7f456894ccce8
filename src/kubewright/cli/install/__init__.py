"""Putting Kubewright into a cluster and taking it out: the work of `crds` and `operator`."""
