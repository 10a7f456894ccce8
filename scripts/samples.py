"""For each kind's example: its name, the fields that it sets, and samples of other fields.

A field that is not here takes its sample from its `Field(examples=...)`, or else its default.
"""

_IMAGE = "registry.example.com/kubewright:0.1.0"
_STORE = {"name": "archive"}
_LIMITS = {"requests": {"cpu": "50m"}, "limits": {"memory": "256Mi"}}
_PROBE = {"httpGet": {"path": "/health", "port": 9000}, "periodSeconds": 20}


def _key(secret: str, key: str) -> dict:
    return {"secretKeyRef": {"secret": {"name": secret}, "key": key}}


_IDM = {"name": "my-idm"}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

SAMPLES = {
    "botmodule": (
        "seen",
        {
            "image": "ghcr.io/eeveebot/seen:latest",
            "ipcConfig": "bus",
            "moduleName": "seen",
            "persistentVolumeClaim": {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "2Gi"}},
            },
            "backupSchedule": {"name": "nightly"},
        },
        {
            "imagePullPolicy": "IfNotPresent",
            "moduleConfig": "greeting: hello",
            "envSecret": {"name": "seen-settings"},
            "livenessProbe": _PROBE,
            "readinessProbe": _PROBE,
            "startupProbe": _PROBE,
            "resources": _LIMITS,
            "bootstrapFromBackup": {"s3Store": _STORE},
        },
    ),
    "ipcconfig": (
        "bus",
        {"nats": {"managed": {"enabled": True}, "token": {"generate": True}}},
        {"nats": {"managed": {"resources": _LIMITS}, "token": _key("bus-token", "token")}},
    ),
    "s3store": (
        "archive",
        {
            "endpoint": "https://s3.example.com",
            "accessId": _key("archive-login", "id"),
            "accessKey": _key("archive-login", "key"),
            "bucket": "bot-backups",
        },
        {"prefix": "production", "caBundle": "-----BEGIN CERTIFICATE----- ..."},
    ),
    "backupschedule": (
        "nightly",
        {"schedule": "30 3 * * *", "s3Store": _STORE, "image": _IMAGE},
        {},
    ),
    "backuprestore": (
        "seen-restore",
        {"botModule": {"name": "seen"}, "s3Store": _STORE, "image": _IMAGE},
        {"backupId": "0b0e7c1c-5d0a-4f0e-9c57-3f6d2a41b8e2"},
    ),
    "Kanidm": (
        "my-idm",
        {
            "replicaGroups": [{"primaryNode": True}],
            "image": "kanidm/server:1.10.5",
            "storage": {"volumeClaimTemplate": {"spec": _CLAIM}},
            "backup": {},
        },
        {},
    ),
    "KanidmRestore": ("my-idm-restore", {"targetRef": _IDM, "source": {"local": {}}}, {}),
    "KanidmPersonAccount": ("on-call", {"kanidmRef": _IDM}, {}),
    "KanidmGroup": ("editors", {"kanidmRef": _IDM, "members": ["on-call"]}, {}),
    "KanidmOAuth2Client": ("wiki", {"kanidmRef": _IDM, "scopeMap": [{}]}, {}),
    "KanidmServiceAccount": ("reports", {"kanidmRef": _IDM, "apiTokens": [{}]}, {}),
}
