#!/usr/bin/env bash
# One benchmark as a Slurm array, on a disk that all nodes share:
#
#     sbatch examples/benchmark.sbatch study.toml results
#
# Submitted again, it does only what is missing; with --array=3,5, only that of those parts. For another number of
# parts, give it to --array and as a third argument. The last job to end leaves the whole report.
#SBATCH --job-name=rlhp
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=2G
#SBATCH --time=02:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --requeue
set -euo pipefail

# exec, so that the signal before the time limit reaches rlhp, which then saves its runs.
exec rlhp benchmark "$1" --out "$2" --shard "$SLURM_ARRAY_TASK_ID/${3:-8}"
