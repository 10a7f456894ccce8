"""Names, labels and annotations. Clusters hold objects under them: never change one."""

import kubewright as kw

APP = {"app": "eevee.bot"}
MODULE = "eevee.bot/module"
SCHEDULE = "eevee.bot/backup-schedule"
SHARES_VOLUME = "eevee.bot/volume"
"""On the pods that may use a module's volume at the same time: its own, and its backups."""
RESTORES_VOLUME = "eevee.bot/restores-volume"
BOOTSTRAPPED = "eevee.bot/bootstrapped"
"""On a claim: "false" from its creation until something has been restored to it or run on it."""
UNFINISHED_RESTORE = "eevee.bot/unfinished-restore"
"""On a claim: a Job that may have left the volume half-restored, or "none"."""
CONFIG_DIGEST = "eevee.bot/config-digest"


def deployment(module: str) -> str:
    return f"eevee-{module}-module"


def claim(module: str) -> str:
    return f"{deployment(module)}-pvc"


def bootstrap_job(module: str) -> str:
    return shortened(f"eevee-{module}-bootstrap-restore")


def recovery_job(module: str) -> str:
    return shortened(f"eevee-{module}-recover")


def restore_job(restore: str) -> str:
    return shortened(f"{restore}-restore")


def cron_job(schedule: str, module: str) -> str:
    return shortened(f"{schedule}-{module}-backup", 52)


def shortened(name: str, most: int = 63) -> str:
    """The name itself if it fits; by default, as a label's value."""
    return name if len(name) <= most else f"{name[: most - 9].rstrip('-.')}-{kw.digest(name)[:8]}"
