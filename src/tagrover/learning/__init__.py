"""CMRM, the learned inventory policy of Wu et al. No other package uses PyTorch."""
