"""The KanidmRestore kind."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

import kubewright as kw
from kubewright.operators.kanidm.api.server_fields import BackupStore

Phase: TypeAlias = Literal[
    "Pending",
    "Validating",
    "Quiescing",
    "RestoringPrimary",
    "Verifying",
    "RebuildingReplicas",
    "Resuming",
    "Completed",
    "Failed",
]


class TargetRef(kw.Model):
    """The Kanidm, in the same namespace."""

    name: str = Field(min_length=1, max_length=253, examples=["idm"])
    """Its name."""
    uid: str = Field(max_length=64, examples=["0b0e7c1c-5d0a-4f0e-9c57-3f6d2a41b8e2"])
    """Its metadata.uid, so that a restore left in git never meets a later Kanidm of that name."""


class LocalSource(kw.Model):
    """A backup on the primary server's volume."""

    file_name: str = Field(max_length=255, examples=["backup-2026-01-05T02:00:00Z.json.gz"])
    """The name of a file in /data/backups."""


class S3Source(kw.Model):
    """A backup in S3."""

    file_name: str = Field(max_length=255, examples=["backup-2026-01-05T02:00:00Z.json.gz"])
    """The name of a file in the folder of the Kanidm's domain."""
    store: BackupStore | None = None
    """The Kanidm's backup.s3 if left out."""


class BackupSource(kw.Model):
    """Where the backup is. Give one of the two."""

    rules = (kw.Rule("has(self.local) != has(self.s3)", "source needs either local or s3"),)

    local: LocalSource | None = None
    s3: S3Source | None = None

    @property
    def file_name(self) -> str:
        source = self.local or self.s3
        return source.file_name if source else ""


class KanidmRestoreSpec(kw.Model):
    target_ref: Annotated[TargetRef, kw.Rule("self == oldSelf", "targetRef cannot be changed")]
    source: Annotated[BackupSource, kw.Rule("self == oldSelf", "source cannot be changed")]
    restore_image: Annotated[str, kw.Rule("self == oldSelf", "restoreImage cannot be changed")] = (
        Field(max_length=1000, examples=["kanidm/server:1.10.5"])
    )
    """The Kanidm's spec.image, with a fixed tag. A backup loads only into its own minor release."""


class KanidmRestoreStatus(kw.Status):
    phase: Phase = "Pending"
    message: str | None = None
    observed_target_uid: str | None = None
    restore_job_name: str | None = None
    """Set before that Job may start, so it is never made twice."""
    verify_job_name: str | None = None
    database_mutation_started: bool = False
    """The point of no return: from here, a failure leaves the servers stopped."""
    replicas_cleared: bool = False


class KanidmRestore(
    kw.Resource[KanidmRestoreSpec, KanidmRestoreStatus],
    api="kaniop.rs/v1beta1",
    short_names=["idmrestore"],
    categories=["kaniop"],
    columns=[
        kw.Column("Target", ".spec.targetRef.name"),
        kw.Column("Phase", ".status.phase"),
        kw.Column("Age", ".metadata.creationTimestamp", "date"),
    ],
):
    """Replaces a Kanidm's database with one of its backups, once. The servers stop meanwhile."""

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Completed", "Failed")
