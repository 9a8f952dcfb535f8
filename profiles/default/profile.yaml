# Loaded for every run. It overrides --profile key by key, so it sets none that a cluster's needs.
cores: all
keep-going: true        # a broken scene fails alone
rerun-incomplete: true
nolock: true            # the workflow takes its own lock, which a killed run does not leave behind
scheduler: greedy
# All but the cache of the rules' sources, which would be in the home folder. That may be read-only.
shared-fs-usage: [persistence, input-output, software-deployment, software-deployment-cache, sources, storage-local-copies]
