"""From settings to a plan: runs, their ids, jobs and costs."""
