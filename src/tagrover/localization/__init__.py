"""Where the robot is: particles, scan matching, mapping, kidnapping and recovery."""
