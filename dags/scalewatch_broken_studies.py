"""Shows what is wrong with study files among the DAG import errors of Airflow's UI.

An error stops all DAGs of the file that raises it, so this file has none.
"""

from scalewatch.airflow.studies import read_studies
from scalewatch.model.errors import InputError

if problems := read_studies().problems:
    raise InputError("\n" + "\n".join(problems))
