#!/bin/bash
# From the top of a clone: sbatch workflows/schedules/verify.sbatch
# To repeat it every night, name this script in a `scrontab` entry.
#SBATCH --job-name=biasvar-verify
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=00:30:00
#SBATCH --output=results/verification-%j.log
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
.venv/bin/python workflows/verify_references.py --full --record "results/verification-$SLURM_JOB_ID.json"
