"""The variables that tell a Job's program of its bucket. Their names are eevee's."""

from typing import Protocol

import kubewright as kw


class StoreSpec(Protocol):
    endpoint: str
    bucket: str
    prefix: str | None
    region: str
    path_style: bool
    ca_bundle: str | None


def store_variables(
    store: StoreSpec, access_id: kw.JsonDict, secret_key: kw.JsonDict, *, signature_v2: bool = False
) -> dict[str, str | int | kw.JsonDict]:
    """The two credentials are each a `valueFrom`."""
    prefix = (store.prefix or "").strip("/")
    return {
        "S3_ENDPOINT": store.endpoint,
        "S3_BUCKET": store.bucket,
        "S3_PREFIX": prefix and f"{prefix}/",
        "S3_REGION": store.region,
        "S3_PATH_STYLE": store.path_style,
        "S3_SIGNATURE_V2": signature_v2,
        "S3_CA_BUNDLE": store.ca_bundle or "",
        "S3_ACCESS_ID": access_id,
        "S3_SECRET_KEY": secret_key,
    }
