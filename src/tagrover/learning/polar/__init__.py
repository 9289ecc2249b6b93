"""The polar policy, of which `--policy cmrm` is one. It drives without PyTorch."""
