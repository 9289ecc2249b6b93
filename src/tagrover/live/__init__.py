"""The live robot: a ROS 2 node, LLRP readers, and the simulator in place of both."""
