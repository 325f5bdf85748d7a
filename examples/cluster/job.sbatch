#!/usr/bin/env bash
# From the examples folder, with tercet[dask,plot] installed: sbatch cluster/job.sbatch scan_kpm.py
# A job that is pre-empted, or submitted again, goes on from its checkpoint.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
#SBATCH --requeue
set -euo pipefail

scheduler="scheduler-$SLURM_JOB_ID.json"
rm -f "$scheduler"
trap 'kill $(jobs -p); rm -f "$scheduler"' EXIT
dask scheduler --scheduler-file "$scheduler" --no-dashboard &
# One task at a time in each worker: Tercet's own threads fill its cores.
# Dask would give such a worker one core's share of the memory, and kill it beyond that.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    dask worker --scheduler-file "$scheduler" --nworkers 1 --nthreads 1 --memory-limit 0 \
    --no-dashboard &
python cluster/run.py "$1" --dask "$scheduler"
