"""The study file's `matrix`: which placements to measure."""

from typing import Annotated

from pydantic import ConfigDict, Field

from scalewatch.model.fields import AnyCase, Axis, Count, Many, Section, Value
from scalewatch.model.placement import Device
from scalewatch.model.series import Scaling

Watts = Annotated[float, Field(gt=0)]


class Axes(Section):
    nodes: Axis[Count] | None = None
    """Node counts. Default: 1."""
    ranks_per_node: Axis[Count] | None = None
    """Ranks on each node. Default: one for each device, and 1 on the CPU."""
    threads: Axis[Count] | None = None
    """Threads of each rank. Default: 1."""
    device: Axis[Device] | None = None
    """cpu (default), cuda, rocm, or a MIG profile such as mig-1g.5gb."""
    devices_per_node: Axis[Count] | None = None
    """Devices on each node. Default: one for each rank."""
    copies: Axis[Count] | None = None
    """Independent copies, started together. Default: 1."""
    gpu_clock: Axis[Count] | None = None
    """The clock to lock the GPUs at, in MHz."""
    power_limit: Axis[Watts] | None = None
    """The power limit of each GPU, in W."""


class Entry(Axes):
    """Values of some axes. Any other key is a parameter or a size."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Many[Value]]

    ranks: Count | None = None
    """Ranks in total, instead of ranks_per_node."""
    scaling: Annotated[Scaling, AnyCase] | None = None


class Matrix(Axes):
    exclude: Many[Entry] | None = None
    """Leaves out what matches every key of an entry."""
    include: Many[Entry] | None = None
    """Adds placements, with their own sizes if need be."""
