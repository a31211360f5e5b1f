#!/bin/bash
# From the top of a clone: sbatch workflows/schedules/verify.sbatch
# The file `scrontab` beside this one repeats it every night.
#SBATCH --job-name=biasvar-verify
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=00:30:00
#SBATCH --output=results/verification-%j.log
set -euo pipefail
# Under scrontab, every night's job has the same number.
record="results/verification-$(date +%F)-$SLURM_JOB_ID.json"
.venv/bin/python workflows/verify_references.py --full --record "$record"
