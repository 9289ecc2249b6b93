"""The public Python API: one function per verb, from paths to a run folder."""
