# Rock a weak car up a hill, with a continuous throttle
id: MountainCarContinuous-v0
