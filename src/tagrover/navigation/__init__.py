"""Where to drive next: policies and the safety layer."""
