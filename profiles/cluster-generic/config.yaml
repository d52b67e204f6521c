# snakemake --profile profiles/cluster-generic
# Replace the command with your scheduler's. It is given the job's script, and must print the job's id.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -o logs -e logs
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb:ngpus={resources.gpu}
  -l walltime={resources.runtime}:00
cluster-generic-cancel-cmd: qdel
# Without a status command, a job that the scheduler kills is never noticed. Given a job's id,
# it prints "running", "success" or "failed".
# cluster-generic-status-cmd: ./job-status.sh
jobs: 100
retries: 2
latency-wait: 60
default-resources:
  gpu: 0
