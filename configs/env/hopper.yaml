# Hop on one leg; needs the mujoco extra
id: Hopper-v5
