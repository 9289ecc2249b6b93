"""Models of motion, the lidar and the RFID reader."""
