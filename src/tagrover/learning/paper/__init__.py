"""CMRM as Wu et al. describe it, with its ablations."""
