"""Devices under the names that the vendors' plugins give them, and what pods cannot do."""

import difflib
import re

from scalewatch.clusters.kubernetes.settings import KubernetesCluster
from scalewatch.model.placement import Placement

LAYOUT_LABEL = "nvidia.com/mig.config"
WHOLE_GPUS = "all-disabled"

# From the GPU operator's default layouts. The API server accepts any name.
_MIG_PROFILES = {
    "A30": "1g.6gb 2g.12gb 4g.24gb",
    "A100 40GB": "1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb",
    "A100 and H100 80GB": "1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
    "H100 94GB": "1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb",
    "H100 96GB": "1g.12gb 1g.24gb 2g.24gb 3g.48gb 4g.48gb 7g.96gb",
    "H200": "1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb",
    "GH200 144GB": "1g.18gb 1g.36gb 2g.36gb 3g.72gb 4g.72gb 7g.144gb",
    "B200": "1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb",
    "GB200": "1g.23gb 1g.47gb 2g.47gb 3g.93gb 4g.93gb 7g.186gb 3g.95gb 4g.95gb 7g.189gb",
    "B300": "1g.34gb 1g.67gb 2g.67gb 3g.135gb 4g.135gb 7g.269gb",
    "RTX PRO 6000": "1g.24gb 2g.48gb 4g.96gb 1g.24gb+gfx 2g.48gb+gfx 4g.96gb+gfx 1g.24gb-me "
    "2g.48gb-me 1g.24gb+me.all 2g.48gb+me.all",
    "with media engines": "1g.5gb+me 1g.6gb+me 1g.10gb+me 1g.12gb+me 1g.18gb+me 1g.23gb+me "
    "1g.24gb+me 2g.12gb+me",
}


def is_slice(device: str) -> bool:
    return device.startswith("mig-")


def devices_in_pod(placement: Placement) -> int:
    return placement.devices_per_node * placement.copies


def resource_name(cluster: KubernetesCluster, device: str) -> str:
    if device == "rocm":
        return "amd.com/gpu"
    if is_slice(device) and cluster.mig_strategy == "mixed":
        return f"nvidia.com/{device.replace('+', '.')}"
    return "nvidia.com/gpu"


def layout_of(device: str) -> str | None:
    """The MIG manager's name for the layout in which a node has only this device."""
    if is_slice(device):
        return f"all-{device.removeprefix('mig-').replace('+', '.')}"
    return WHOLE_GPUS if device == "cuda" else None


def refusal(cluster: KubernetesCluster, placement: Placement) -> str | None:
    if is_slice(placement.device) and (cause := _unknown_profile(cluster, placement.device)):
        return cause
    if placement.nodes == 1:
        return None
    if placement.copies > 1:
        return (
            f"asks for {placement.copies} copies on {placement.nodes} nodes, "
            "but on Kubernetes all copies share one pod; use one node, or one copy"
        )
    if cluster.launcher and not re.search(r"\bpodrun\b|^torchrun$", cluster.launcher):
        return (
            f'asks for {placement.nodes} nodes, but "{cluster.launcher}" cannot reach other pods; '
            "leave cluster.launcher out and use torch.distributed"
        )
    return None


def _unknown_profile(cluster: KubernetesCluster, device: str) -> str | None:
    known = {f"mig-{profile}" for listed in _MIG_PROFILES.values() for profile in listed.split()}
    known |= {f"mig-{profile.lower().removeprefix('mig-')}" for profile in cluster.mig_profiles}
    if device in known:
        return None
    nearest = " or ".join(difflib.get_close_matches(device, sorted(known), n=2, cutoff=0))
    return (
        f"asks for {device}, but no known GPU has that MIG profile; did you mean {nearest}? "
        "A newer GPU's profiles can be listed in cluster.mig_profiles"
    )
