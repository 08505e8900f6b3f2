#!/bin/bash
#SBATCH --job-name=sw-000000-0
#SBATCH --output=output.log
#SBATCH --open-mode=append
#SBATCH --no-requeue
#SBATCH --time=91
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --hint=nomultithread
#SBATCH --gres=gpu:4
#SBATCH --partition=booster
#SBATCH --account=heat
#SBATCH --qos=normal
#SBATCH --constraint=a100&ib
#SBATCH --exclusive
#SBATCH --mem=64G
#SBATCH --comment 'nightly study'

# Slurm runs a copy of this file from elsewhere, and starts it in the folder.
if [ -e "$(dirname "$0")/submission.json" ]; then cd "$(dirname "$0")" || exit; fi
job_folder=$PWD
mark() { echo "$1 ${EPOCHREALTIME:-$(date +%s)} $2" >>"$job_folder/marks.log"; }
trap 'mark ended $?' EXIT
trap 'exit 143' TERM
mark started "$SLURM_JOB_ID"

unset HOOK
export OMP_PROC_BIND=true

checked() {
    # Only the first word: the rest may hold a token, and this output is published.
    [ "$1" = 0 ] && return
    show_setup
    echo "set-up failed with exit code $1: ${3%%[[:space:]=]*}, in entry $2 of cluster.setup" >&2
    exit "$1"
}
sw_held=$job_folder/.setup-$$.log
show_setup() {
    [ -n "$sw_held" ] || return 0
    exec >&198 2>&199 198>&- 199>&-
    (
        set +eux
        shopt -s nocasematch
        sw_text=$(<"$sw_held") && rm "$sw_held"
        sw_names='SECRET|TOKEN|PASSW|PASSPHRASE|CREDENTIAL|._PWD?$|(API|ACCESS|ACCOUNT|PRIVATE|DEPLOY|LICENSE|LICENCE|SSH)KEY|(^|_)(PASS|KEY|AUTH|AUTHORIZATION|JWT|PAT|COOKIE|WEBHOOK)(_|$)'
        sw_ordinary='^[^=]*(TOKENIZER[^=]*=|TOKENS[^=]*=[0-9]+$|_KEY=[a-z_]{0,7}$|(SORT|PARTITION|METRIC)_KEY=|_(FILE|PATH|DIR|SOCK|HOST|USERS?|NAME|ISSUER|AUDIENCE|MANAGER|TYPE|METHOD|MODE|TIME)=|=(.{0,3}|[0-9.]{1,5}|true|false|none|null)$)'
        for name in $(compgen -v); do
            [[ $name =~ $sw_names && ! "$name=${!name}" =~ $sw_ordinary ]] &&
                sw_text=${sw_text//"${!name}"/***}
        done
        [ -z "$sw_text" ] || printf '%s\n' "$sw_text"
    ) 2>/dev/null
    sw_held=
}
exec 198>&1 199>&2 >"$sw_held" 2>&1
trap 'code=$?; show_setup; [ "$BASH_SUBSHELL" != 0 ] || mark ended $code' EXIT
type module >/dev/null 2>&1 || . /etc/profile
module load CUDA
checked $? 1 'module load CUDA'
source ~/envs/bench/bin/activate
checked $? 2 'source ~/envs/bench/bin/activate'
show_setup
cd "$job_folder" || exit

export SLURM_EXPORT_ENV=ALL
# The site's default for srun suits the site's MPI, not one installed beside Python.
beside_python=$(dirname "$(command -v ~/envs/bench/bin/python)")
if [ -z "$SLURM_MPI_TYPE" ] && ! [ "$beside_python" -ef /usr/bin ]; then
    if [ -e "$beside_python/mpiexec.hydra" ]; then export SLURM_MPI_TYPE=pmi2; fi
    if [ -e "$beside_python/ompi_info" ]; then export SLURM_MPI_TYPE=pmix; fi
fi
export SCALEWATCH_WHOLE_CORES=yes

~/envs/bench/bin/python probe.pyz job "$@"
