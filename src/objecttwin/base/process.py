"""What this process is for."""

# Set by a job's process as it starts, before it imports its step.
is_job = False
