"""One module a rule: read the plan, call the library, write."""
