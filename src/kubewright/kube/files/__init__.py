"""Manifest files, read as kubectl reads them, and a Reader over them. No network."""

from kubewright.kube.files.documents import read_documents, read_text
from kubewright.kube.files.manifests import Manifest, manifests_in, read_manifests
from kubewright.kube.files.reader import FileReader

__all__ = [
    "FileReader",
    "Manifest",
    "manifests_in",
    "read_documents",
    "read_manifests",
    "read_text",
]
