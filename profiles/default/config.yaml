# Snakemake reads this on every run. Cores and resources stay out, or they would override --profile.

# File names hash the settings and the data, so Snakemake's own change tracking is not needed.
rerun-triggers: [mtime]
max-checksum-file-size: 0
# The driver holds a lock that dies with its process, so the same command resumes after kill -9.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
# Jobs report their own progress. Without this line, Snakemake describes every job as usual.
logger: [marginlab]
quiet: [host]
show-failed-logs: true
