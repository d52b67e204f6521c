# Snakemake reads this on every run. Cores and resources stay out, or they would override --profile.

# File names hash the settings, data and code, so Snakemake's own change tracking is not needed.
rerun-triggers: [mtime]
drop-metadata: true
# The driver holds a lock that dies with its process, so the same command resumes after kill -9.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
quiet: [host]
show-failed-logs: true
