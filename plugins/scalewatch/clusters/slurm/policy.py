"""The limits of a site's accounts and QOS, which `sinfo` does not show."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from scalewatch.clusters.slurm.partitions import Partition, parse_minutes

# Each line of its output starts with a word for its kind. The questions are asked at once, since
# each sacctmgr takes a fifth of a second.
POLICY_SCRIPT = """\
set -o pipefail
rows() {{ sacctmgr --noheader --parsable2 show "$@" | sed "s/^/$1|/"; }}
exec 3< <(rows user "$(id -un)" format=DefaultAccount)
exec 4< <(
    cluster=$(scontrol {scope} show config | awk '$1 == "ClusterName" {{ print $3 }}')
    rows association user="$(id -un)" cluster="$cluster" \\
        format=Account,Partition,QOS,DefaultQOS,MaxWall,MaxSubmitJobs
)
rows qos format=Name,MaxWall,Flags || exit
cat <&3
cat <&4
scontrol {scope} --all --oneliner show partition
true"""
_PARTITION = re.compile(r"^PartitionName=(\S+) .*? QoS=(\S+)", re.MULTILINE)
_ADVICE = {
    r"QOSMinGRES": "this partition takes only jobs with GPUs, so name another for builds in "
    "cluster.for_builds, and for CPU jobs in cluster.per_device",
    r"MaxWallDuration": "set cluster.time_limit to what the QOS or the account allows",
    r"AssocMaxSubmitJobLimit|Invalid account": "set cluster.account to one that may submit jobs",
}


class _Qos(NamedTuple):
    name: str
    max_wall: str = ""
    flags: str = ""


class _Association(NamedTuple):
    account: str
    partition: str = ""
    allowed_qos: str = ""
    default_qos: str = ""
    max_wall: str = ""
    max_submitted: str = ""


@dataclass(frozen=True)
class Policy:
    """What holds for one user. It is empty where the site has no accounting, or hides it."""

    qos: dict[str, _Qos]
    associations: list[_Association]
    default_account: str
    partition_qos: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "Policy":
        rows = defaultdict(list)
        for kind, *fields in (line.split("|") for line in text.splitlines()):
            rows[kind, len(fields)].append(fields)
        return cls(
            qos={row[0]: _Qos(*row) for row in rows["qos", 3]},
            associations=[_Association(*row) for row in rows["association", 6]],
            default_account=next((row[0] for row in rows["user", 1]), ""),
            partition_qos=dict(_PARTITION.findall(text)),
        )

    def applied_to(self, partition: Partition, account: str | None, qos: str | None) -> Partition:
        """Gives the partition the time limit that holds in it for this account and QOS."""
        association = self._association(account, partition.name)
        only = association.allowed_qos if "," not in association.allowed_qos else ""
        name = (qos or association.default_qos or only or "normal").lower()
        own = self.qos.get(name, _Qos(name))
        of_partition = self.qos.get(self.partition_qos.get(partition.name, ""), _Qos(""))
        if "PartitionTimeLimit" in own.flags:
            partition = replace(partition, max_minutes=None)
        # Slurm takes the first that is set, not the lowest.
        in_order = [own, of_partition] if "OverPartQOS" in own.flags else [of_partition, own]
        limits = [(each.max_wall, f'QOS "{each.name}"') for each in in_order]
        limits.append((association.max_wall, f'account "{association.account}"'))
        wall, holder = next((limit for limit in limits if limit[0]), ("", ""))
        minutes = parse_minutes(wall)
        if not minutes or (partition.max_minutes and partition.max_minutes <= minutes):
            return partition
        return replace(partition, max_minutes=minutes, time_limited_by=holder)

    def bars(self, account: str | None, partition: str) -> bool:
        """Tells whether the account may submit no job at all."""
        return self._association(account, partition).max_submitted == "0"

    def _association(self, account: str | None, partition: str) -> _Association:
        account = (account or self.default_account).lower()
        own = {each.partition: each for each in self.associations if each.account == account}
        return own.get(partition) or own.get("") or _Association(account)


def with_advice(complaint: str) -> str:
    """Adds what to do about a refusal, where Slurm's word for it misleads or says little."""
    advice = (text for words, text in _ADVICE.items() if re.search(words, complaint))
    return "; ".join([complaint, *advice])
