"""Fingerprints of the settings that shape a study's figures but must stay out of the store."""

from scalewatch.model.names import digest
from scalewatch.study.study import Study

# Enough to notice an edit, and too short to single out a guessed secret.
_LENGTH = 5


def fingerprint(study: Study, part: object) -> str:
    return digest(study.name, part, length=_LENGTH)


def fingerprints_of_clusters(study: Study) -> dict[str, str]:
    """Returns them by name. Those of one variant end in `@VARIANT`."""
    parts: dict[str, object] = {}
    for variant in study.variant_names:
        cluster, own = study.cluster_of(variant), f"@{variant}" if variant else ""
        parts |= {f"cluster.setup{own}": cluster.setup, f"cluster.env{own}": cluster.env}
        parts |= {f"cluster.{'.'.join(at)}{own}": keys for at, keys in cluster.overrides.items()}
    return {name: fingerprint(study, part) for name, part in parts.items()}
