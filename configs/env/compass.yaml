# Steer a boat along env.kwargs.bearing, which it cannot observe; a family of tasks for meta-learning.
id: drlrun.envs.compass:Compass-v0
