"""Manifest files, read as kubectl reads them, and a Reader over them. No network."""

from kubewright.kube.manifests.documents import read_documents, read_text
from kubewright.kube.manifests.objects import Manifest, manifests_in, read_manifests
from kubewright.kube.manifests.reader import FileReader

__all__ = [
    "FileReader",
    "Manifest",
    "manifests_in",
    "read_documents",
    "read_manifests",
    "read_text",
]
